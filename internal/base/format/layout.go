// Package format writes an array's values as text, laid out as NumPy does.
package format

import (
	"bytes"

	"github.com/tenon-ml/tenon/internal/base/lists"
)

// NumPy's default print options.
const (
	mostShownWhole = 1000 // elements
	edgeItems      = 3
	lineWidth      = 75
)

// Shown returns, for each axis, the positions that are printed, or nil if all are.
func Shown(dims []int) [][]int {
	shown, count := make([][]int, len(dims)), 1
	for _, size := range dims {
		count *= size
	}
	for axis, size := range dims {
		if count > mostShownWhole && size > 2*edgeItems {
			for i := range edgeItems {
				shown[axis] = lists.Insert(shown[axis], i, i, size-1-i)
			}
		}
	}
	return shown
}

// Layout nests words, the elements at the positions that Shown picks, in brackets.
func Layout(dims []int, words []string) string {
	if len(words) == 0 {
		return "[]"
	}
	if len(dims) == 0 {
		return words[0]
	}
	l := layout{dims: dims, shown: Shown(dims), words: words}
	l.block(0)
	return string(l.text)
}

type layout struct {
	dims      []int
	shown     [][]int
	words     []string // those not yet written
	text      []byte
	lineStart int
}

func (l *layout) block(axis int) {
	count, gap := l.dims[axis], -1
	if l.shown[axis] != nil {
		count, gap = len(l.shown[axis])+1, edgeItems
	}
	inner := len(l.dims) - 1 - axis
	l.text = append(l.text, '[')
	for i := range count {
		word := "..."
		if inner == 0 && i != gap {
			word, l.words = l.words[0], l.words[1:]
		}
		switch {
		case i == 0:
		case inner > 0:
			l.breakLine(inner, axis+1)
		case len(l.text)-l.lineStart+1+len(word) > lineWidth-len(l.dims): // leaves room for the closing brackets
			l.breakLine(1, axis+1)
		default:
			l.text = append(l.text, ' ')
		}
		if inner == 0 || i == gap {
			l.text = append(l.text, word...)
		} else {
			l.block(axis + 1)
		}
	}
	l.text = append(l.text, ']')
}

func (l *layout) breakLine(breaks, indent int) {
	l.text = append(bytes.TrimRight(l.text, " "), bytes.Repeat([]byte{'\n'}, breaks)...)
	l.lineStart = len(l.text)
	l.text = append(l.text, bytes.Repeat([]byte{' '}, indent)...)
}
