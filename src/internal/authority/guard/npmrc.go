package guard

import (
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
)

var (
	npmSetting   = regexp.MustCompile(`^\s*([#;][^=]*|(@[\w.-]+:)?[a-z][a-z-]*(\[\])?\s*=[^=]*)?\s*$`)
	fromVariable = regexp.MustCompile(`^[\w./:-]+\s*=\s*\$\{\w+\}\s*$`)
	credential   = regexp.MustCompile(`(?i)(auth|token|pass|secret|key|cert|otp)|://\S*@|\w{20}`)
)

// showPlainNpmrc leaves readable each .npmrc that has only settings. Without its
// registry, npm would look for private packages in the public one.
func (f *Finder) showPlainNpmrc(c *Checkout) {
	for i, file := range c.Files {
		if path.Base(file.Path) != ".npmrc" || !file.Secret || !file.Type.IsRegular() || file.linked || matches(f.mask, file.Path) {
			continue
		}
		root, err := os.OpenRoot(c.Root)
		if err != nil {
			return
		}
		text, whole := readSmall(root, file.Path[1:])
		if _ = root.Close(); whole && plainNpmrc(text) {
			c.Files[i].Secret, c.Files[i].Plain = false, true
		}
	}
}

func plainNpmrc(text string) bool {
	return !slices.ContainsFunc(strings.Split(text, "\n"), func(line string) bool {
		return !fromVariable.MatchString(line) && (!npmSetting.MatchString(line) || credential.MatchString(line))
	})
}
