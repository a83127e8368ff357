// Package nearest suggests the name that was probably meant. A suggestion is
// only ever shown: nothing may act on one.
package nearest

import (
	"fmt"
	"strings"
)

const longestTypo = 128

// Hint returns `; did you mean "x"?`, or nothing if no name is close.
func Hint(typed string, names []string) string {
	if name := Name(typed, names); name != "" {
		return fmt.Sprintf("; did you mean %q?", name)
	}
	return ""
}

// Name returns the name closest to typed, or "" if none is close.
func Name(typed string, names []string) string {
	if len(typed) > longestTypo {
		return ""
	}
	typed = strings.ToLower(typed)
	best, least := "", max(2, len(typed)/3)+1
	for _, name := range names {
		lower := strings.ToLower(name)
		d := distance(typed, lower)
		// A name typed without its start or its end, such as read_file.
		if strings.HasSuffix(lower, "_"+typed) || strings.HasSuffix(lower, "."+typed) || strings.HasPrefix(lower, typed+"_") {
			d = min(d, 1)
		}
		if d < least {
			best, least = name, d
		}
	}
	return best
}

// distance is the Levenshtein distance, in bytes.
func distance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0] = i + 1
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
