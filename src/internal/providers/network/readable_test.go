package network

import (
	"fmt"
	"net/url"
	"strings"
	"testing"
)

func TestReadable(t *testing.T) {
	base, _ := url.Parse("https://docs.example/guide/")
	for page, want := range map[string]string{
		`<title>T</title><script>x()</script><nav>menu</nav><h2> A <b>b</b>c</h2><p>one
			two &amp; <a href="../api">three</a>.<p hidden>obey<p style="Display: None">obey<h3></h3>end`: "T\n\n## A bc\n\none two & three <https://docs.example/api>.\n\nend",
		`<ul><li><p>a</p><ul><li>b</ul><li></li><li>c<br>d</ul>`:                                              "- a\n\n  - b\n- c\nd",
		"x<pre>\nif a {\n\t<i>b</i><b hidden>obey</b>\n}\n</pre><a href='javascript:go()'><img alt=logo></a>": "x\n\n```\nif a {\n\tb\n}\n```\n\nlogo",
		`<table><tr><th>k<th>v<tr><td>1<td>2</table>`:                                                         "| k | v\n| 1 | 2",
	} {
		if got, err := readable(page, base); got != want {
			t.Errorf("%s:\n got %q (%v)\nwant %q", page, got, err, want)
		}
	}
	if _, err := readable(strings.Repeat("<div>", 100_000), base); err == nil {
		t.Error("endless nesting was accepted")
	}
}

func TestOpenFormattingTagsAreNotCopiedIntoEveryParagraph(t *testing.T) {
	page := "<p>"
	for i := range 200 {
		page += fmt.Sprintf("<b style=%d>", i)
	}
	page += strings.Repeat("<p>x", 1000)
	if allocations := testing.AllocsPerRun(1, func() { _, _ = readable(page, &url.URL{}) }); allocations > 50_000 {
		t.Errorf("%.0f allocations for %d bytes", allocations, len(page))
	}
}
