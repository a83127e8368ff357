package network

import (
	"fmt"
	"net/url"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
)

// Limits on one page.
const (
	maxOutput    = 16 << 20
	maxLinks     = 20_000
	maxAttribute = 2 << 10
)

// readable turns a page into plain text with a little Markdown: headings, lists,
// links, tables and code. What a browser would not show is left out.
func readable(page string, base *url.URL) (string, error) {
	document, err := html.Parse(strings.NewReader(plainTags(page)))
	if err != nil {
		return "", err
	}
	w := &writer{base: base}
	w.children(document)
	return w.out.String(), nil
}

// plainTags turns <b> and its kin into <span>, and drops the attributes that are
// never read. The parser copies open formatting tags into every later paragraph,
// which lets a small page fill the memory.
func plainTags(page string) string {
	formatting := []atom.Atom{atom.B, atom.Big, atom.Code, atom.Em, atom.Font, atom.I, atom.Nobr, atom.S, atom.Small, atom.Strike, atom.Strong, atom.Tt, atom.U}
	var out strings.Builder
	for tokens := html.NewTokenizer(strings.NewReader(page)); ; {
		switch tokens.Next() {
		case html.ErrorToken:
			return out.String()
		case html.StartTagToken, html.EndTagToken, html.SelfClosingTagToken:
			tag := tokens.Token()
			if slices.Contains(formatting, tag.DataAtom) {
				tag.Data = "span"
			}
			tag.Attr = slices.DeleteFunc(tag.Attr, func(a html.Attribute) bool {
				return len(a.Val) > maxAttribute || !slices.Contains([]string{"href", "alt", "hidden", "style"}, a.Key)
			})
			tag.Attr = tag.Attr[:min(len(tag.Attr), 4)]
			out.WriteString(tag.String())
		default:
			out.Write(tokens.Raw())
		}
	}
}

type writer struct {
	base *url.URL
	out  strings.Builder
	// gap and marker are owed before the next text, so empty elements leave nothing.
	gap, marker  string
	lists, links int
}

// owe keeps the widest of the gaps that meet: a blank line, a line end or a space.
func (w *writer) owe(gap string) {
	if w.marker == "" && (len(gap) > len(w.gap) || (gap == "\n" && w.gap == " ")) {
		w.gap = gap
	}
}

func (w *writer) write(text string) {
	if w.out.Len() > 0 {
		w.out.WriteString(w.gap)
	}
	w.out.WriteString(w.marker + text)
	w.gap, w.marker = "", ""
}

func (w *writer) children(node *html.Node) {
	for child := range node.ChildNodes() {
		switch {
		case w.out.Len() > maxOutput:
			return
		case child.Type == html.TextNode:
			w.words(child.Data)
		case child.Type == html.ElementNode && !hidden(child):
			w.element(child)
		}
	}
}

func (w *writer) words(text string) {
	if strings.TrimLeftFunc(text, unicode.IsSpace) != text {
		w.owe(" ")
	}
	if words := strings.Fields(text); len(words) > 0 {
		w.write(strings.Join(words, " "))
	}
	if strings.TrimRightFunc(text, unicode.IsSpace) != text {
		w.owe(" ")
	}
}

func (w *writer) block(node *html.Node, gap, marker string) {
	if w.owe(gap); marker != "" {
		w.marker = marker
	}
	if w.children(node); marker != "" {
		w.marker = ""
	}
	w.owe(gap)
}

func (w *writer) element(node *html.Node) {
	switch node.DataAtom {
	case atom.Title, atom.P, atom.Blockquote, atom.Table, atom.Dl, atom.Hr, atom.Section, atom.Article, atom.Figure:
		w.block(node, "\n\n", "")
	case atom.Div, atom.Br, atom.Tr, atom.Dt, atom.Dd, atom.Header, atom.Footer, atom.Main, atom.Aside, atom.Summary, atom.Caption:
		w.block(node, "\n", "")
	case atom.H1, atom.H2, atom.H3, atom.H4, atom.H5, atom.H6:
		w.block(node, "\n\n", strings.Repeat("#", int(node.Data[1]-'0'))+" ")
	case atom.Ul, atom.Ol:
		w.lists++
		w.block(node, "\n", "")
		w.lists--
	case atom.Li:
		w.block(node, "\n", strings.Repeat("  ", min(max(w.lists-1, 0), 8))+"- ")
	case atom.Td, atom.Th:
		w.write("|")
		w.block(node, " ", "")
	case atom.Pre:
		w.owe("\n\n")
		w.write("```\n" + strings.Trim(verbatim(&strings.Builder{}, node), "\n") + "\n```")
		w.owe("\n\n")
	case atom.Img:
		w.words(attribute(node, "alt"))
	case atom.A:
		w.link(node)
	default:
		w.children(node)
	}
}

func (w *writer) link(node *html.Node) {
	before, href := w.out.Len(), attribute(node, "href")
	w.children(node)
	if w.links++; w.links > maxLinks || w.out.Len() == before || href == "" || href[0] == '#' {
		return
	}
	if target, err := w.base.Parse(href); err == nil && strings.HasPrefix(target.Scheme, "http") {
		fmt.Fprintf(&w.out, " <%s>", target)
	}
}

func verbatim(text *strings.Builder, node *html.Node) string {
	for child := range node.ChildNodes() {
		switch {
		case child.Type == html.TextNode:
			text.WriteString(child.Data)
		case child.DataAtom == atom.Br:
			text.WriteByte('\n')
		case !hidden(child):
			verbatim(text, child)
		}
	}
	return text.String()
}

func hidden(node *html.Node) bool {
	switch node.DataAtom {
	case atom.Script, atom.Style, atom.Noscript, atom.Template, atom.Svg, atom.Iframe, atom.Nav, atom.Select:
		return true
	default:
	}
	for _, a := range node.Attr {
		if a.Key == "hidden" || (a.Key == "style" && strings.Contains(strings.ReplaceAll(strings.ToLower(a.Val), " ", ""), "display:none")) {
			return true
		}
	}
	return false
}

func attribute(node *html.Node, name string) string {
	for _, a := range node.Attr {
		if a.Key == name {
			return strings.TrimSpace(a.Val)
		}
	}
	return ""
}
