package operator

import (
	"github.com/agent-core-system/agent-core-system/src/internal/core/call"
	"github.com/agent-core-system/agent-core-system/src/sdk/operatorv1"
)

func (s *service) ListTools(request *operatorv1.ListToolsRequest, stream operatorv1.Operator_ListToolsServer) error {
	tools, err := s.broker.Tools(stream.Context(), request.GetClientId())
	for i := 0; err == nil && i < len(tools); i++ {
		t := tools[i]
		err = stream.Send(&operatorv1.Tool{
			Name: t.Name, Title: t.Title, Description: t.Description, Effect: string(t.Effect), InputSchema: t.InputSchema, OutputSchema: t.OutputSchema,
		})
	}
	return err
}

func (s *service) WatchTools(_ *operatorv1.WatchToolsRequest, stream operatorv1.Operator_WatchToolsServer) error {
	for {
		changed := s.broker.ToolsChanged()
		// While the host starts or stops, its lists are not yet, or no longer, whole.
		if s.Accepting() == nil {
			if err := stream.Send(&operatorv1.ToolsChanged{}); err != nil {
				return err
			}
		}
		select {
		case <-changed:
		case <-s.closing:
			return nil
		case <-stream.Context().Done():
			return nil
		}
	}
}

// Call makes a candidate in a client's name. Being the operator earns it nothing.
func (s *service) Call(stream operatorv1.Operator_CallServer) error {
	request, err := stream.Recv()
	if err != nil {
		return err
	}
	start := request.GetStart()
	if start == nil {
		return call.Errorf(call.InvalidRequest, "a call must begin with its start message; send that first")
	}
	// The broker must not wait on a caller that has stopped reading.
	events := make(chan *operatorv1.CallEvent, 64)
	candidate := call.Candidate{
		Principal: start.GetClientId(), Tool: start.GetTool(), Arguments: start.GetArguments(),
		Directory: start.GetDirectory(), AnyDirectory: start.GetAnyDirectory(), Launch: start.GetLaunch(),
		Notify: func(news call.Progress) {
			if len(events) < cap(events)-1 {
				events <- &operatorv1.CallEvent{Kind: &operatorv1.CallEvent_Progress{Progress: &operatorv1.CallProgress{Message: news.Message, Approval: news.Approval}}}
			}
		},
	}
	if start.GetHold() != nil {
		candidate.Hold = new(start.GetHold().AsDuration())
	}
	go func() {
		defer close(events)
		r := s.broker.Call(stream.Context(), candidate)
		events <- &operatorv1.CallEvent{Kind: &operatorv1.CallEvent_Result{Result: &operatorv1.CallResult{
			Id: r.ID, Outcome: string(r.Outcome), Content: r.Content, Structured: r.Structured, Error: r.Error.Wire(),
			Approval: r.Approval, Replayed: r.Replayed, Workspace: r.Workspace,
		}}}
	}()
	for event := range events {
		if err == nil {
			err = stream.Send(event)
		}
	}
	return err
}
