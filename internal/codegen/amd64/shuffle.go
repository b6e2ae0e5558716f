package amd64

import (
	"encoding/binary"
	"slices"
)

var (
	vpermps   = define("vpermps", "66 0F38 0x16 rvm disp8*V")
	vpermt2ps = define("vpermt2ps", "66 0F38 0x7F rvm disp8*V") // its destination is also its first table
	vblendps  = define("vblendps", "66 0F3A 0x0C rvm ib")
)

const wordsPerPiece = pieceBytes / 4

// Shuffle works on 32-bit words, and prefers the instructions that need no table of places.
func (t *target) Shuffle(dst, a, b reg, places []int) {
	width := t.machine.VectorBytes
	words, perLane := make([]int, width/4), width/4/len(places)
	for i := range words {
		words[i] = places[i/perLane]*perLane + i%perLane
	}
	if words[0] >= len(words) {
		a, b = b, a
		for i := range words {
			words[i] ^= len(words)
		}
	}
	onlyA := slices.Max(words) < len(words)
	if onlyA {
		b = a
	}
	if immediate, ok := withinPieces(words, onlyA); ok {
		t.emitImmediate(vshufps, width, immediate, dst, a, b)
	} else if unpack := interleaving(words); unpack != nil {
		t.emit(unpack, width, dst, a, b)
	} else if immediate, ok := ofWholePieces(words); ok && t.evex {
		t.emitImmediate(vshuff32x4, width, immediate, dst, a, b)
	} else if ok {
		t.emitImmediate(vperm2f128, width, immediate, dst, a, b)
	} else if onlyA {
		t.emit(vpermps, width, dst, t.table(words), a)
	} else if t.evex {
		t.Move(dst, a)
		t.emit(vpermt2ps, width, dst, t.table(words), b, dst)
	} else {
		t.permuteAndBlend(dst, a, b, words)
	}
}

// withinPieces matches VSHUFPS: every piece takes two words from its like in a, and then two from b.
func withinPieces(words []int, onlyA bool) (immediate int, ok bool) {
	for i, word := range words {
		place := i % wordsPerPiece
		want := i - place + words[place]%wordsPerPiece
		if place >= 2 && !onlyA {
			want += len(words)
		}
		if word != want {
			return 0, false
		}
		immediate |= word % wordsPerPiece << (2 * place)
	}
	return immediate, true
}

// interleaving matches VUNPCKLPS and VUNPCKHPS, which alternate the words of half of each piece of a and of b.
func interleaving(words []int) *form {
	for i, word := range words {
		place := i % wordsPerPiece
		if word != words[0]+i-place+place/2+place%2*len(words) {
			return nil
		}
	}
	switch words[0] {
	case 0:
		return vunpckl.of(4)
	case wordsPerPiece / 2:
		return vunpckh.of(4)
	}
	return nil
}

// ofWholePieces matches VPERM2F128 and VSHUFF32X4, with the first half from a and the second from b.
func ofWholePieces(words []int) (immediate int, ok bool) {
	pieces := len(words) / wordsPerPiece
	for i, word := range words {
		piece, source := i/wordsPerPiece, word/wordsPerPiece
		if word != words[piece*wordsPerPiece]+i%wordsPerPiece || word%wordsPerPiece != i%wordsPerPiece ||
			source/pieces != 2*piece/pieces {
			return 0, false
		}
		immediate |= source % 4 << (piece * 8 / pieces)
	}
	return immediate, true
}

func (t *target) table(words []int) reg {
	data := make([]byte, 0, 4*len(words))
	for _, word := range words {
		data = binary.LittleEndian.AppendUint32(data, uint32(word))
	}
	return t.Constant(data)
}

func (t *target) permuteAndBlend(dst, a, b reg, words []int) {
	width, sources := t.machine.VectorBytes, [2]reg{a, b}
	var moves [2]bool
	fromB := 0
	for i, word := range words {
		source := word / len(words)
		fromB |= source << i
		moves[source] = moves[source] || word%len(words) != i
	}
	table := t.table(words)
	for i, source := range sources {
		if moves[i] {
			sources[i] = t.emit(vpermps, width, t.vector(), table, source)
		}
	}
	t.emitImmediate(vblendps, width, fromB, dst, sources[0], sources[1])
}
