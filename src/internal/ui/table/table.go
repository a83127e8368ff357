// Package table prints a listing for a person or for a program. It must never
// let a cell act on the terminal.
package table

import (
	"bufio"
	"fmt"
	"io"
	"iter"
	"strings"
	"text/tabwriter"

	"github.com/agent-core-system/agent-core-system/src/internal/core/plainjson"
	"github.com/agent-core-system/agent-core-system/src/internal/inert"
)

// Listing says how to show rows of T.
type Listing[T any] struct {
	// Header is the column names, with spaces between.
	Header string
	Cells  func(T) []string
	// Empty is printed in place of a table with no rows.
	Empty string
}

// Print writes rows as aligned columns, or as one JSON array.
func (l Listing[T]) Print(w io.Writer, asJSON bool, rows iter.Seq2[T, error]) error {
	if asJSON {
		return printArray(w, rows)
	}
	// Columns are aligned a page at a time, so a long listing needs no more memory.
	const page = 2000
	columns, count := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0), 0
	for row, err := range rows {
		if err != nil {
			return err
		}
		if count == 0 {
			fmt.Fprintln(columns, strings.ReplaceAll(l.Header, " ", "\t"))
		}
		cells := l.Cells(row)
		for i, cell := range cells {
			if cells[i] = inert.Line(cell); cell == "" {
				cells[i] = "-"
			}
		}
		fmt.Fprintln(columns, strings.Join(cells, "\t"))
		if count++; count%page == 0 {
			_ = columns.Flush()
		}
	}
	if count == 0 {
		fmt.Fprintln(columns, l.Empty)
	}
	return columns.Flush()
}

func printArray[T any](w io.Writer, rows iter.Seq2[T, error]) error {
	out, before := bufio.NewWriter(w), "[\n"
	for row, err := range rows {
		var line []byte
		if err == nil {
			line, err = encode(row)
		}
		if err != nil {
			return err
		}
		fmt.Fprintf(out, "%s%s", before, line)
		before = ",\n"
	}
	if before == "[\n" {
		fmt.Fprintln(out, "[]")
	} else {
		fmt.Fprintln(out, "\n]")
	}
	return out.Flush()
}

// JSON writes one value on one line.
func JSON[T any](w io.Writer, value T) error {
	line, err := encode(value)
	if err == nil {
		_, err = fmt.Fprintf(w, "%s\n", line)
	}
	return err
}

func encode[T any](value T) ([]byte, error) {
	line, err := plainjson.Marshal(value)
	return inert.JSON(line), err
}

// Fields prints name and value pairs, leaving out those with no value.
func Fields(w io.Writer, indent string, pairs ...string) {
	columns := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	for i := 0; i+1 < len(pairs); i += 2 {
		if pairs[i+1] != "" {
			fmt.Fprintf(columns, "%s%s\t%s\n", indent, inert.Line(pairs[i]), inert.Line(pairs[i+1]))
		}
	}
	_ = columns.Flush()
}

// Of makes rows of a slice.
func Of[S, T any](items []S, view func(S) T) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for _, item := range items {
			if !yield(view(item), nil) {
				return
			}
		}
	}
}

// Same is the view of an item that is already a row.
func Same[T any](item T) T { return item }
