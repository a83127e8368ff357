package memory

import (
	"database/sql"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/agent-core-system/agent-core-system/src/sdk/providertest"
)

func TestMemory(t *testing.T) {
	executable := providertest.Build(t, "../../../cmd/plugins/memory", "memory")
	providertest.Contract(t, executable, providertest.Sample{Operation: "put", Arguments: `{"key":"k","text":"t"}`})

	t.Run("search ranks, and takes any text for words", func(t *testing.T) {
		h := providertest.Start(t, executable)
		for key, text := range map[string]string{"deploy": "Deploying needs the Café's key", "lunch": "the café is closed", "50%_off": "NEAR AND \"quoted\" text:*", "50x": "数据库迁移"} {
			h.Call("put", fmt.Sprintf(`{"key":%q,"text":%q}`, key, text))
		}
		h.Call("put", `{"key":"lunch","text":"the café is open"}`)
		for _, c := range [][3]string{
			{"search", `{"query":"CAFE deployed"}`, "deploy lunch"}, {"search", `{"query":"café","limit":1}`, "lunch"}, {"search", `{"query":"closed"}`, ""},
			{"search", `{"query":"迁移"}`, "50x"}, {"search", `{"query":"PLOYI"}`, "deploy"},
			{"search", `{"query":"NEAR(\"quot OR text:*"}`, "50%_off"}, {"list", `{"prefix":"50%"}`, "50%_off"},
			{"list", `{"limit":2}`, "50%_off 50x"}, {"list", `{"after":"50x"}`, "deploy lunch"},
		} {
			reply, keys := h.Call(c[0], c[1]), []string(nil)
			for _, match := range regexp.MustCompile(`(?m)^(\S+) \(\d{4}`).FindAllStringSubmatch(reply.Text(), -1) {
				keys = append(keys, match[1])
			}
			if strings.Join(keys, " ") != c[2] || reply.Code() != "" {
				t.Errorf("%s %s: %s %v", c[0], c[1], reply.Text(), reply.GetError())
			}
		}
		if got := h.Call("list", `{"limit":3}`).Text(); !strings.HasSuffix(got, `[More follow. Continue with after "deploy".]`) {
			t.Errorf("got %s", got)
		}
		if h.Call("search", `{"query":"*"}`).Code() != "invalid_arguments" || h.Call("put", `{"key":"lunch","text":"`+strings.Repeat("x", maxText+1)+`"}`).Code() != "too_large" {
			t.Error("bad input was taken")
		}
	})

	t.Run("a full shelf and a newer format lose nothing", func(t *testing.T) {
		edit := func(h *providertest.Host, statement string) {
			db, err := sql.Open("sqlite", h.State+"/memory.db")
			if err == nil {
				defer db.Close()
				_, err = db.ExecContext(t.Context(), statement)
			}
			if err != nil {
				t.Fatal(err)
			}
		}
		h := providertest.Start(t, executable)
		h.Call("put", `{"key":"big","text":""}`)
		h.Call("put", `{"key":"k","text":"old"}`)
		edit(h, fmt.Sprintf("UPDATE entries SET size = %d WHERE key = 'big'", maxBytes-3))
		if h.Call("put", `{"key":"k","text":"newer"}`).Code() != "too_large" || h.Call("get", `{"key":"k"}`).Text() != "old" {
			t.Error("the limit was passed, or the old note was lost")
		}
		h = providertest.Start(t, executable)
		edit(h, "PRAGMA user_version = 2")
		if got := h.Call("put", `{"key":"k","text":""}`).GetError().GetMessage(); !strings.Contains(got, "has format 2") {
			t.Errorf("got %q", got)
		}
	})
}
