package provider

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"

	"github.com/agent-core-system/agent-core-system/src/sdk/providerv1"
)

// HTTP is the requests that an operation may have the host make. They can go only
// to the hosts of the operation's URLs.
type HTTP struct {
	// Methods are allowed unless the argument MethodArgument names one.
	Methods        []string
	MethodArgument string
	// SecretArgument names the argument that holds a secret's name. The host adds
	// that secret to each request, and the provider never sees it.
	SecretArgument string
}

// ErrTruncated ends the body of a response that was over the host's limit.
var ErrTruncated = errors.New("the response was cut at the host's limit")

// Do has the host make a request, and follow the redirects that policy allows.
// The response's Request.URL is where it ended. If the request may have arrived
// but no answer came, the error wraps ErrUnknown.
func (c *Call) Do(request *http.Request) (*http.Response, error) {
	wanted := &providerv1.HttpRequest{Method: valid(request.Method), Url: valid(request.URL.String())}
	for _, name := range slices.Sorted(maps.Keys(request.Header)) {
		for _, value := range request.Header[name] {
			wanted.Headers = append(wanted.Headers, &providerv1.Header{Name: valid(name), Value: valid(value)})
		}
	}
	if request.Body != nil {
		defer request.Body.Close()
		var err error
		// The host refuses less than this, so nothing cut short is ever sent.
		if wanted.Body, err = io.ReadAll(io.LimitReader(request.Body, providerv1.MaxResult)); err != nil {
			return nil, err
		}
	}
	answer, err := c.ask(request.Context(), &providerv1.Request{Kind: &providerv1.Request_Http{Http: wanted}})
	if refusal, fromHost := errors.AsType[*Error](err); err != nil && (!fromHost || refusal.Code == "outcome_unknown") {
		return nil, fmt.Errorf("%w: %w", ErrUnknown, err)
	} else if err != nil {
		return nil, err
	}

	got, status := answer.GetHttp(), int(answer.GetHttp().GetStatus())
	response := &http.Response{StatusCode: status, Status: fmt.Sprint(status, " ", http.StatusText(status)), Header: http.Header{}, Request: request.Clone(request.Context())}
	if ended, err := url.Parse(got.GetUrl()); err == nil {
		response.Request.URL = ended
	}
	for _, header := range got.GetHeaders() {
		response.Header.Add(header.GetName(), header.GetValue())
	}
	body := io.Reader(bytes.NewReader(got.GetBody()))
	if got.GetTruncated() {
		body = io.MultiReader(body, truncated{})
	}
	response.Body = io.NopCloser(body)
	return response, nil
}

type truncated struct{}

func (truncated) Read([]byte) (int, error) { return 0, ErrTruncated }
