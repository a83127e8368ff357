package broker_test

import (
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/agent-core-system/agent-core-system/src/internal/core/call"
	"github.com/agent-core-system/agent-core-system/src/sdk/providerv1"
)

func file(action, path string) *providerv1.Request {
	request := &providerv1.FileRequest{Action: providerv1.FileRequest_Action(providerv1.FileRequest_Action_value["ACTION_"+action]), Path: []byte(path), Destination: []byte(path + "2")}
	return &providerv1.Request{Kind: &providerv1.Request_File{File: request}}
}

func TestAProviderGetsOnlyTheFilesOfItsEnvelope(t *testing.T) {
	for c, requests := range map[[2]string]map[string]bool{
		{"p_read", "dir"}: {
			"OPEN dir/a": true, "STAT dir/a": true, "LIST dir": true,
			"OPEN dir/.env": false, "OPEN b": false, "OPEN dir/../b": false, "OPEN dir2": false, "LIST .": false, "WRITE dir/a": false, "REMOVE dir/a": false, "UNSPECIFIED dir": false,
		},
		{"p_touch", "dir"}:      {"MAKE_DIRECTORY dir": true, "WRITE dir/a": false, "LIST dir": false, "REMOVE_TREE dir": false, "MOVE dir": false},
		{"p_touch", "dir/a"}:    {"OPEN dir/a": true, "APPEND dir/a": true, "WRITE b": false},
		{"p_touch", "dir/.env"}: {"WRITE dir/.env": true, "OPEN dir/.env": false},
		{"p_write", "dir"}:      {"MOVE dir": false, "OPEN dir/.env": false, "REMOVE_TREE dir": true},
	} {
		inRig(t, func(r *rig) {
			r.must(errors.Join(os.WriteFile(r.workspace+"/dir/a", nil, 0o600), os.WriteFile(r.workspace+"/dir/.env", nil, 0o600), os.WriteFile(r.workspace+"/b", nil, 0o600)))
			r.rules(permitAll)
			r.work = hang
			held := r.start(c[0], `{"path":"`+c[1]+`"}`)
			for request, allowed := range requests {
				action, path, _ := strings.Cut(request, " ")
				answer := r.sent[0].askLink(file(action, strings.TrimSuffix(r.workspace+"/"+path, "/.")))
				if refused := answer.GetError().GetCode() == string(call.OutsideEnvelope); refused == allowed || answer.GetFile().GetErrno() != 0 {
					r.Errorf("%s, %s: %v", c, request, answer)
				}
			}
			stolen := file("STAT", r.workspace+"/"+c[1])
			if stolen.AuthorityRef = "another's"; r.sent[0].askLink(stolen).GetError().GetCode() != string(call.Unauthorized) {
				r.Error("another ref was accepted")
			}
			r.rules(forbidAll)
			if got := r.sent[0].askLink(file("STAT", r.workspace+"/"+c[1])).GetError().GetCode(); got != string(call.Revoked) {
				r.Errorf("after a change of policy: %s", got)
			}
			r.sent[0].succeed("")
			<-held.result
		})
	}
}
