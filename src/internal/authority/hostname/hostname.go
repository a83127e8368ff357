// Package hostname reads the hosts that an operator names, and matches URLs
// against them. It must never match more than was written.
package hostname

import (
	"cmp"
	"fmt"
	"net/netip"
	"net/url"
	"regexp"
	"strings"
)

var labels = regexp.MustCompile(`^(\*\.[a-z0-9_-]+\.)?[a-z0-9_-]+(\.[a-z0-9_-]+)*$`)

// Parse checks a host such as api.example.com, *.example.com, 10.0.0.5:8080 or
// http://wiki.internal, and returns it as it is stored.
func Parse(typed string) (string, error) {
	text := strings.TrimSuffix(strings.TrimPrefix(strings.ToLower(strings.TrimSpace(typed)), "https://"), "/")
	if address, err := netip.ParseAddr(text); err == nil && address.Is6() {
		text = "[" + text + "]"
	}
	name, _, _ := split(text)
	if _, err := netip.ParseAddr(name); (err != nil && !labels.MatchString(name)) || len(text) > 300 {
		return "", fmt.Errorf("%.100q is not a host; write it as in api.example.com, *.example.com or localhost:8080, with no path", typed)
	}
	return text, nil
}

func split(host string) (name, port string, plain bool) {
	host, plain = strings.CutPrefix(host, "http://")
	parsed := url.URL{Host: host}
	return strings.TrimSuffix(parsed.Hostname(), "."), parsed.Port(), plain
}

// Matches reports whether a URL is on a parsed host. With no port, any will do.
func Matches(host string, u *url.URL) bool {
	name, port, _ := split(host)
	given := strings.TrimSuffix(strings.ToLower(u.Hostname()), ".")
	suffix, wildcard := strings.CutPrefix(name, "*")
	return !strings.Contains(given, "%") && (given == name || (wildcard && strings.HasSuffix(given, suffix))) &&
		(port == "" || port == cmp.Or(u.Port(), map[string]string{"http": "80", "https": "443"}[u.Scheme]))
}

// Secure is Matches for a credential, which travels in the clear only to this
// machine or where the operator wrote http://.
func Secure(host string, u *url.URL) bool {
	name, _, plain := split(host)
	address, _ := netip.ParseAddr(name)
	return Matches(host, u) && (u.Scheme == "https" || plain || address.IsLoopback() || name == "localhost")
}
