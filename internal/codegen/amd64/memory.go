package amd64

import (
	"math/bits"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/codegen/vm"
)

// registerWidth returns the width of the narrowest vector register that holds so many bytes.
func registerWidth(bytes int) int { return max(1<<bits.Len(uint(bytes-1)), pieceBytes) }

func (t *target) Load(dst reg, stored dtype.DType, a vm.Address, count int) {
	switch bytes := count * stored.Size(); {
	case count == t.lanes && stored.Size() < 4:
		t.emitAt(newInstr(widenings[stored], t.lanes*4, dst), a)
	case count == t.lanes:
		t.emitAt(newInstr(vmovups, bytes, dst), a)
	default:
		packed := t.vector()
		t.LoadBytes(packed, a, bytes)
		t.widen(dst, packed, stored)
	}
}

func (t *target) Store(src reg, stored dtype.DType, a vm.Address, count int) {
	t.StoreBytes(t.narrow(src, stored), a, count*stored.Size())
}

func (t *target) Broadcast(dst reg, stored dtype.DType, a vm.Address) {
	size := stored.Size()
	if size >= 4 {
		t.emitAt(newInstr(vbroadcast[size], t.lanes*size, dst), a)
	} else {
		t.widen(dst, t.emitAt(newInstr(vbroadcast[size], registerWidth(t.lanes*size), t.vector()), a), stored)
	}
}

// Gather loads lane by lane, which is as quick as the gather instructions and takes any type.
func (t *target) Gather(dst reg, stored dtype.DType, count int, at func(lane int) vm.Address) {
	t.widen(dst, t.assembleFrom(count*stored.Size(), scattered(stored.Size(), at)), stored)
}

func (t *target) Scatter(src reg, stored dtype.DType, count int, at func(lane int) vm.Address) {
	t.disperse(t.narrow(src, stored), count*stored.Size(), scattered(stored.Size(), at))
}

// fragments says where the bytes of a vector from some offset on lie, and how many of them lie together.
type fragments func(offset int) (a vm.Address, size int)

// contiguous takes the largest fragments first, which keeps each aligned in the vector.
func contiguous(start vm.Address, bytes int) fragments {
	return func(offset int) (vm.Address, int) {
		return start.Plus(offset), min(1<<(bits.Len(uint(bytes-offset))-1), pieceBytes)
	}
}

func scattered(size int, at func(lane int) vm.Address) fragments {
	return func(offset int) (vm.Address, int) { return at(offset / size), size }
}

// assembleFrom returns a vector of so many bytes, followed by zeros.
func (t *target) assembleFrom(bytes int, from fragments) (whole reg) {
	for start := 0; start < bytes; start += pieceBytes {
		var piece reg
		for offset := start; offset < min(bytes, start+pieceBytes); {
			a, size := from(offset)
			piece = t.insert(piece, (offset-start)/size, size, a)
			offset += size
		}
		if start == 0 {
			whole = piece
		} else {
			whole = t.emitImmediate(vinsert128, registerWidth(bytes), start/pieceBytes, t.vector(), whole, piece)
		}
	}
	return whole
}

// insert returns piece, or zeros if there is none yet, with one element from memory.
func (t *target) insert(piece reg, place, size int, a vm.Address) reg {
	if piece == 0 {
		if first := [...]*form{4: vmovd, 8: vmovq, pieceBytes: vmovups}[size]; first != nil {
			return t.emitAt(newInstr(first, pieceBytes, t.vector()), a)
		}
		piece = t.Constant(nil)
	}
	in := newInstr(vpinsr[size], pieceBytes, t.vector(), piece)
	in.Imm = uint8(place)
	return t.emitAt(in, a)
}

// disperse stores the first bytes of a vector.
func (t *target) disperse(src reg, bytes int, to fragments) {
	for start := 0; start < bytes; start += pieceBytes {
		piece := t.piece(src, start/pieceBytes)
		for offset := start; offset < min(bytes, start+pieceBytes); {
			a, size := to(offset)
			in := newInstr(vmovupsStore, pieceBytes, 0, piece)
			if size < pieceBytes {
				in.Form, in.Imm = vpextr[size], uint8((offset-start)/size)
			}
			t.emitAt(in, a)
			offset += size
		}
	}
}

// LoadColumns has the loads put every fourth row into one register, so that the rest is a 4 by 4 transpose
// in each piece.
func (t *target) LoadColumns(dst reg, a vm.Address, rowBytes int) {
	width := t.lanes * 4
	var rows [vm.ColumnsPerLoad]reg
	for i := range rows {
		rows[i] = t.emitAt(newInstr(vmovups, pieceBytes, t.vector()), a.Plus(i*rowBytes))
		for piece := 1; piece < width/pieceBytes; piece++ {
			in := newInstr(vinsert128, width, t.vector(), rows[i])
			in.Imm = uint8(piece)
			rows[i] = t.emitAt(in, a.Plus((i+4*piece)*rowBytes))
		}
	}
	for half, unpack := range []pair{vunpckl, vunpckh} {
		upper := t.emit(unpack.of(4), width, t.vector(), rows[0], rows[1])
		lower := t.emit(unpack.of(4), width, t.vector(), rows[2], rows[3])
		t.emit(vunpckl.of(8), width, dst+reg(2*half), upper, lower)
		t.emit(vunpckh.of(8), width, dst+reg(2*half+1), upper, lower)
	}
}
