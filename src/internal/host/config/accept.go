package config

import (
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"strings"

	"github.com/agent-core-system/agent-core-system/src/internal/textfile"
)

var (
	acceptLine   = regexp.MustCompile(`(?mi)^([ \t]*(?:sandbox\.)?accept[ \t]*=)[ \t]*[^#\s]*`)
	sandboxTable = regexp.MustCompile(`(?mi)^[ \t]*\[sandbox\][^\n]*\n?`)
)

// WithAccept returns the text of the settings file with sandbox.accept set, and
// all else as it was.
func WithAccept(path, tier string) (string, error) {
	text, err := textfile.Read(path, 1<<20)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", err
	}
	value := fmt.Sprintf("%q", strings.ToLower(tier))
	if acceptLine.MatchString(text) {
		return acceptLine.ReplaceAllString(text, "$1 "+value), nil
	}
	if at := sandboxTable.FindStringIndex(text); at != nil {
		return strings.TrimSuffix(text[:at[1]], "\n") + "\naccept = " + value + "\n" + text[at[1]:], nil
	}
	return text + "\n[sandbox]\naccept = " + value + "\n", nil
}
