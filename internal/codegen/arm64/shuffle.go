package arm64

import (
	"github.com/tenon-ml/tenon/internal/base/dtype"
)

const wordsPerVector = vectorBytes / 4

// order says where each 32-bit word of a result comes from, among those of two vectors.
type order [wordsPerVector]int

// permutations are the shuffles that need no table.
var permutations = []struct {
	form      *form
	immediate int
	order     order
}{
	{zip1.of(4), 0, order{0, 4, 1, 5}}, {zip2.of(4), 0, order{2, 6, 3, 7}},
	{zip1.of(8), 0, order{0, 1, 4, 5}}, {zip2.of(8), 0, order{2, 3, 6, 7}},
	{uzp1, 0, order{0, 2, 4, 6}}, {uzp2, 0, order{1, 3, 5, 7}},
	{trn1, 0, order{0, 4, 2, 6}}, {trn2, 0, order{1, 5, 3, 7}},
	{ext, 4, order{1, 2, 3, 4}}, {ext, 8, order{2, 3, 4, 5}}, {ext, 12, order{3, 4, 5, 6}},
	{rev64, 0, order{1, 0, 3, 2}},
	{dupLane, 0, order{0, 0, 0, 0}}, {dupLane, 1, order{1, 1, 1, 1}}, {dupLane, 2, order{2, 2, 2, 2}},
	{dupLane, 3, order{3, 3, 3, 3}},
}

func (t *target) Shuffle(dst, a, b reg, places []int) {
	var wanted order
	perLane := len(wanted) / len(places)
	for i := range wanted {
		wanted[i] = places[i/perLane]*perLane + i%perLane
	}
	for _, p := range permutations {
		if sources, ok := wanted.sourcesFor(p.order, [2]reg{a, b}); ok {
			t.emitImmediate(p.form, p.immediate, dst, sources[:]...)
			return
		}
	}
	switch fromA, fromB := wanted.table(0), wanted.table(1); {
	case fromB == nil:
		t.emit(tbl, dst, a, t.Constant(fromA))
	case fromA == nil:
		t.emit(tbl, dst, b, t.Constant(fromB))
	default:
		t.accumulate(tbx, dst, t.emit(tbl, t.vector(), a, t.Constant(fromA)), b, t.Constant(fromB))
	}
}

// sourcesFor returns the operands with which an instruction that has one order gives the wanted one.
func (wanted order) sourcesFor(has order, vectors [2]reg) (sources [2]reg, ok bool) {
	for i, word := range wanted {
		source, vector := &sources[has[i]/wordsPerVector], vectors[word/wordsPerVector]
		if word%wordsPerVector != has[i]%wordsPerVector || *source != 0 && *source != vector {
			return sources, false
		}
		*source = vector
	}
	return sources, true
}

// table returns the places of the bytes that come from one of the two vectors, or nil if none do.
func (wanted order) table(vector int) []byte {
	const nowhere = 0xFF
	places, used := make([]byte, vectorBytes), false
	for i := range places {
		places[i] = nowhere
		if word := wanted[i/4]; word/wordsPerVector == vector {
			places[i], used = byte(word%wordsPerVector*4+i%4), true
		}
	}
	if !used {
		return nil
	}
	return places
}

func (t *target) Swap(dst reg, _ dtype.DType, src reg, groupBytes int) {
	if groupBytes == 4 {
		t.emit(rev64, dst, src)
	} else {
		t.emitImmediate(ext, groupBytes, dst, src, src)
	}
}
