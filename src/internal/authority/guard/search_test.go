package guard

import (
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"
)

// A day ahead, every listing counts as settled, so each one is remembered.
func TestARememberedSearchFindsWhatAFreshOneDoes(t *testing.T) {
	names := rapid.SampledFrom([]string{"a", "b", ".env", ".git", ".vscode", "hooks", "config", "HEAD", "commondir", "node_modules", "k.pem"})
	path := rapid.Map(rapid.SliceOfN(names, 1, 3), func(parts []string) string { return "/" + strings.Join(parts, "/") })
	base := t.TempDir()
	rapid.Check(t, func(rt *rapid.T) {
		root, _ := os.MkdirTemp(base, "")
		remembering := NewFinder(nil, nil)
		for range 8 {
			switch at := root + path.Draw(rt, "path"); rapid.IntRange(0, 4).Draw(rt, "change") {
			case 0:
				_ = os.RemoveAll(at)
			case 1:
				_ = os.Rename(at, root+path.Draw(rt, "to"))
			case 2:
				_ = os.MkdirAll(at, 0o700)
			default:
				_, _ = os.MkdirAll(filepath.Dir(at), 0o700), os.WriteFile(at, nil, 0o600)
			}
			got, want := &Checkout{Root: root}, &Checkout{Root: root}
			ahead := time.Now().Add(24 * time.Hour)
			synctest.Test(t, func(t *testing.T) {
				time.Sleep(time.Until(ahead))
				_, _ = remembering.Find(t.Context(), got), NewFinder(nil, nil).Find(t.Context(), want)
			})
			if !reflect.DeepEqual(got, want) {
				rt.Fatalf("got %v, want %v", got.Files, want.Files)
			}
			awaitTick(root)
		}
	})
}

// awaitTick returns once the filesystem's clock has moved on.
func awaitTick(root string) {
	now := func() time.Time {
		_ = os.WriteFile(root+".clock", []byte("x"), 0o600)
		info, _ := os.Stat(root + ".clock")
		return info.ModTime()
	}
	for first := now(); now().Equal(first); {
		runtime.Gosched()
	}
}

func TestOnlyAConfigThatNamesNoProgramIsPlain(t *testing.T) {
	for line, plain := range map[string]bool{
		`[remote "origin"]`: true, "\turl = https://example.com/a.git": true, "\turl = git@example.com:a/b.git": true, "\tsparseCheckout = true": true, "": true,
		"\tfsmonitor = x": false, "[include]": false, "[core] pager = x": false, "\turl = ext::sh -c x": false, "\turl = -oProxyCommand=x": false,
		"\tname = a\\": false, "\tname = a\r\tpager = x": false, `[remote "a"] uploadpack = x`: false,
	} {
		if plainSetting.MatchString(line) != plain {
			t.Errorf("%q", line)
		}
	}
}

func TestAnNpmrcIsShownOnlyIfItHoldsNoCredential(t *testing.T) {
	for text, plain := range map[string]bool{
		"": true, "# ours\r\nsave-exact = true\r\n@acme:registry=https://npm.acme.example/\r\n": true, "//npm.acme.example/:_authToken=${NPM_TOKEN}\npublic-hoist-pattern[]=*eslint*": true,
		"//npm.acme.example/:_authToken=abc": false, "_auth=abc": false, "registry=https://me:abc@npm.acme.example/": false, "key=abc": false,
		"# token abc": false, "#_auth=abc": false, "registry=https://npm.acme.example/0123456789abcdef0123/": false, "anything else": false, "A=b": false,
	} {
		if plainNpmrc(text) != plain {
			t.Errorf("%q", text)
		}
	}
}
