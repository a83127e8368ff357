// Package hostname reads the hosts that an operator names, and matches URLs
// against them. It must never match more than was written.
package hostname

import (
	"cmp"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"regexp"
	"strconv"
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
	name, port, _ := split(text)
	number, portErr := strconv.ParseUint(cmp.Or(port, "1"), 10, 16)
	if _, err := netip.ParseAddr(name); (err != nil && !labels.MatchString(name)) || len(text) > 300 || strings.Contains(name, "%") || portErr != nil || number == 0 || strings.HasPrefix(port, "0") {
		return "", fmt.Errorf("%.100q is not a host; write it as in api.example.com, *.example.com or localhost:8080, with no path", typed)
	}
	return text, nil
}

func split(host string) (name, port string, plain bool) {
	host, plain = strings.CutPrefix(host, "http://")
	parsed := url.URL{Host: host}
	return strings.TrimSuffix(parsed.Hostname(), "."), parsed.Port(), plain
}

// Name is a parsed host as policy sees it.
func Name(host string) string {
	name, _, _ := split(host)
	return name
}

// Port is empty if any will do.
func Port(host string) string {
	_, port, _ := split(host)
	return port
}

// Bare is a parsed host's name and port, spelled one way.
func Bare(host string) string {
	name, port, _ := split(host)
	return Join(name, port)
}

// Join is a URL's host. The port may be empty.
func Join(name, port string) string { return strings.TrimSuffix(net.JoinHostPort(name, port), ":") }

// Fold is a name that a program gave, as policy sees it.
func Fold(name string) string { return strings.TrimSuffix(strings.ToLower(name), ".") }

// Admits reports whether a folded name and a port are on a parsed host. If either
// has no port, any will do.
func Admits(host, name, port string) bool {
	named, namedPort, _ := split(host)
	suffix, wildcard := strings.CutPrefix(named, "*")
	return !strings.Contains(name, "%") && (name == named || (wildcard && strings.HasSuffix(name, suffix))) && (namedPort == "" || port == "" || port == namedPort)
}

// Overlap reports whether any URL could be on both of two parsed hosts.
func Overlap(a, b string) bool { return Admits(a, Name(b), Port(b)) || Admits(b, Name(a), Port(a)) }

// PortOf is the port that a URL would dial.
func PortOf(u *url.URL) string {
	return cmp.Or(u.Port(), map[string]string{"http": "80", "https": "443"}[u.Scheme], "none")
}

// Matches reports whether a URL is on a parsed host.
func Matches(host string, u *url.URL) bool { return Admits(host, Fold(u.Hostname()), PortOf(u)) }

// Secure is Matches for a credential, which travels in the clear only to this
// machine or where the operator wrote http://.
func Secure(host string, u *url.URL) bool {
	name, _, plain := split(host)
	address, _ := netip.ParseAddr(name)
	return Matches(host, u) && (u.Scheme == "https" || plain || address.IsLoopback() || name == "localhost")
}
