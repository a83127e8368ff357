package hostname

import (
	"net/url"
	"testing"
)

func TestHostMatchesNoMoreThanWasWritten(t *testing.T) {
	for _, c := range []struct {
		host, url       string
		matches, secure bool
	}{
		{"HTTPS://Api.Example.com/", "https://API.example.com./x", true, true},
		{"api.example.com", "http://api.example.com", true, false},
		{"http://api.example.com", "http://api.example.com", true, true},
		{"api.example.com", "https://api.example.com.other.example", false, false},
		{"api.example.com", "https://api.example.com@other.example", false, false},
		{"example.com", "https://api.example.com", false, false},
		{"*.example.com", "https://a.b.example.com", true, true},
		{"*.example.com", "https://example.com", false, false},
		{"*.example.com", "https://notexample.com", false, false},
		{"*.example.com", "https://[::1%25.example.com]", false, false},
		{"example.com:443", "https://example.com", true, true},
		{"localhost:3000", "http://localhost:3000", true, true},
		{"localhost:3000", "http://localhost:3001", false, false},
		{"::1", "http://[::1]:8080", true, true},
	} {
		host, err := Parse(c.host)
		u, _ := url.Parse(c.url)
		if err != nil || Matches(host, u) != c.matches || Secure(host, u) != c.secure {
			t.Errorf("%+v: matches %v, secure %v (%v)", c, Matches(host, u), Secure(host, u), err)
		}
	}
	for _, typed := range []string{"", "*", "*.com", "a.*.com", "example.com/api", "me@example.com", "a b", "ftp://example.com", "example.com:x", "exämple.com"} {
		if host, err := Parse(typed); err == nil {
			t.Errorf("%q was taken as %q", typed, host)
		}
	}
}
