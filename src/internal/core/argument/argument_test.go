package argument

import (
	"bytes"
	"encoding/json"
	"errors"
	"reflect"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/agent-core-system/agent-core-system/src/internal/core/call"
)

func TestAmbiguousOrOversizedArgumentsAreRefused(t *testing.T) {
	for input, want := range map[string]call.Code{
		`{"a":1,"a":1}`:                          call.InvalidArguments,
		`{"a":1,"\u0061":2}`:                     call.InvalidArguments,
		`{"x":[{"Path":1,"pAth":2}]}`:            call.InvalidArguments,
		`{"s":1,"ſ":2}`:                          call.InvalidArguments,
		`{"a":"\ud800"}`:                         call.InvalidArguments,
		`{"a":"\udc00\ud800"}`:                   call.InvalidArguments,
		"{\"a\":\"\xff\"}":                       call.InvalidArguments,
		`{"a":1}{"b":2}`:                         call.InvalidArguments,
		`{"a":1`:                                 call.InvalidArguments,
		`{"a":1,}`:                               call.InvalidArguments,
		`[1]`:                                    call.InvalidArguments,
		`{"a":1e999999999999999999999}`:          call.TooLarge,
		`{"a":` + strings.Repeat("9", 401) + `}`: call.TooLarge,
		`{"a":"` + strings.Repeat("x", 8<<20) + `"}`:                                  call.TooLarge,
		`{"a":[` + strings.Repeat("0,", MaxValues) + `0]}`:                            call.TooLarge,
		`{"a":` + strings.Repeat("[", MaxDepth) + strings.Repeat("]", MaxDepth) + `}`: call.TooDeep,
	} {
		if _, err := Parse([]byte(input)); !errors.Is(err, want) {
			t.Errorf("%.40q: got %v, want %s", input, err, want)
		}
	}
}

func TestCanonicalForm(t *testing.T) {
	for input, want := range map[string]string{
		``:                                    `{}`,
		` null `:                              `{}`,
		`{"b": [1.0, -0, 1E2], "a": null}`:    `{"a":null,"b":[1.0,-0,1E2]}`,
		`{"a":"\ud83d\ude00 \\ud800 \u003c"}`: `{"a":"😀 \\ud800 <"}`,
	} {
		if got, err := Parse([]byte(input)); err != nil || string(got.Canonical) != want {
			t.Errorf("%s: got %s (%v), want %s", input, got.Canonical, err, want)
		}
	}
}

func jsonText(depth int) *rapid.Generator[string] {
	return rapid.Custom(func(t *rapid.T) string {
		switch kind := rapid.IntRange(0, 2+min(depth, 2)).Draw(t, "kind"); kind {
		case 0:
			return rapid.StringMatching(`-?(0|[1-9][0-9]{0,30})(\.[0-9]{1,20})?([eE][+-]?[0-9]{1,2})?`).Draw(t, "number")
		case 1:
			quoted, _ := json.Marshal(rapid.String().Draw(t, "string"))
			return string(quoted)
		case 2:
			return rapid.SampledFrom([]string{"true", "false", "null"}).Draw(t, "literal")
		case 3:
			return "[ " + strings.Join(rapid.SliceOfN(jsonText(depth-1), 0, 4).Draw(t, "items"), " ,") + "]"
		}
		var members []string
		for key, value := range rapid.MapOfN(rapid.StringMatching(`[a-z<é]{0,3}`), jsonText(depth-1), 0, 4).Draw(t, "members") {
			members = append(members, `"`+key+`" : `+value)
		}
		return "{" + strings.Join(members, ",\n") + "}"
	})
}

func TestCanonicalFormKeepsTheValueAndIsStable(t *testing.T) {
	text := jsonText(3)
	for seed := range 300 {
		input := `{"v":` + text.Example(seed) + `}`
		once, err := Parse([]byte(input))
		twice, _ := Parse(once.Canonical)
		decoder := json.NewDecoder(strings.NewReader(input))
		decoder.UseNumber()
		var want map[string]any
		if err != nil || decoder.Decode(&want) != nil || !reflect.DeepEqual(twice.Values, want) || !bytes.Equal(once.Canonical, twice.Canonical) {
			t.Fatalf("seed %d: %s became %s (%v)", seed, input, once.Canonical, err)
		}
	}
}
