package inert

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"pgregory.net/rapid"
)

func TestLine(t *testing.T) {
	if got := Line("é\x1b]0;x\a\u202egnp\r\n\xff\u009b"); got != `é\x1b]0;x\a\u202egnp\r\n\xff\u009b` {
		t.Error(got)
	}
	if got := Text("a\r\n\tb\rc"); got != "a\n\tb\\rc" {
		t.Error(got)
	}
	if got := Shell("git", "a b", "", "it's", "$x"); got != `git 'a b' '' 'it'\''s' '$x'` {
		t.Error(got)
	}
}

func TestNothingInvisibleSurvivesAndJSONKeepsItsValue(t *testing.T) {
	invisible := func(r rune) bool { return !unicode.IsGraphic(r) }
	for seed := range 500 {
		text := rapid.String().Example(seed)
		encoded, _ := json.Marshal(text)
		var back string
		err := json.Unmarshal(JSON(encoded), &back)
		if err != nil || back != text || strings.ContainsFunc(Line(text)+string(JSON(encoded)), invisible) || !utf8.ValidString(Cut(text, 5)) {
			t.Fatalf("%q", text)
		}
	}
}
