// Package einsum reads the notation of Einstein summation, and chooses the order of its products.
package einsum

import (
	"slices"
	"strings"

	"github.com/tenon-ml/tenon/internal/base/fault"
)

// Label stands for an axis. The axes under an ellipsis come first, then A to Z, then a to z.
type Label uint8

const (
	ellipsis     = "..."
	letters      = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
	firstLetter  = 8 // and so the most axes under an ellipsis
	mostOperands = 64

	// LabelCount is one more than the last Label.
	LabelCount = firstLetter + len(letters)
)

// Spec gives a label to each axis of the operands and of the result.
type Spec struct {
	Operands [][]Label
	Result   []Label
}

// Parse reads a text such as "...ij,jk->...ik" for operands of the given ranks, which are at most 8.
func Parse(text string, ranks []int) Spec {
	inputs, output, explicit := strings.Cut(strings.ReplaceAll(text, " ", ""), "->")
	if count := strings.Count(inputs, ",") + 1; count != len(ranks) {
		fault.Raise(fault.ErrValue, "%.100q describes %d tensors, not %d", text, count, len(ranks))
	}
	if len(ranks) > mostOperands {
		fault.Raise(fault.ErrValue, "%d tensors are more than the limit of %d", len(ranks), mostOperands)
	}
	var spec Spec
	var uses [LabelCount]int
	widest := 0
	for i, term := range strings.Split(inputs, ",") {
		before, after, open := split(term)
		covered := ranks[i] - len(before) - len(after)
		if covered < 0 || covered > 0 && !open {
			fault.Raise(fault.ErrShape, "%.100q does not describe the %d axes of tensor %d", term, ranks[i], i)
		}
		widest = max(widest, covered)
		spec.Operands = append(spec.Operands, slices.Concat(before, underEllipsis(covered), after))
		for _, label := range spec.Operands[i] {
			uses[label]++
		}
	}
	if explicit {
		spec.Result = explicitResult(output, widest, &uses)
		return spec
	}
	spec.Result = underEllipsis(widest)
	for label := firstLetter; label < LabelCount; label++ {
		if uses[label] == 1 {
			spec.Result = append(spec.Result, Label(label))
		}
	}
	return spec
}

func explicitResult(term string, covered int, uses *[LabelCount]int) []Label {
	before, after, open := split(term)
	if covered > 0 && !open {
		fault.Raise(fault.ErrValue, "the result %.100q leaves out the axes under the ellipsis", term)
	}
	result := slices.Concat(before, underEllipsis(covered), after)
	for i, label := range result {
		if uses[label] == 0 {
			fault.Raise(fault.ErrValue, "the result's letter %c is in no operand", letters[label-firstLetter])
		}
		if slices.Contains(result[:i], label) {
			fault.Raise(fault.ErrValue, "the result has the letter %c twice", letters[label-firstLetter])
		}
	}
	return result
}

// split returns the letters on each side of a term's ellipsis, and whether it has one.
func split(term string) (before, after []Label, open bool) {
	read := func(part string) (labels []Label) {
		for _, r := range part {
			letter := strings.IndexRune(letters, r)
			if letter < 0 {
				fault.Raise(fault.ErrValue, "%q in %.100q is neither a letter nor part of its one ellipsis", r, term)
			}
			labels = append(labels, Label(firstLetter+letter))
		}
		return labels
	}
	head, tail, open := strings.Cut(term, ellipsis)
	return read(head), read(tail), open
}

// underEllipsis labels axes from the right, which is how they broadcast.
func underEllipsis(count int) (labels []Label) {
	for label := firstLetter - count; label < firstLetter; label++ {
		labels = append(labels, Label(label))
	}
	return labels
}
