package arm64

import (
	"math/bits"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/codegen/vm"
)

// fragments yields the parts of a vector that each lie together in memory, from the first on.
type fragments = func(yield func(fragment) bool)

// fragment is so many bytes, which are one lane if the vector is divided into lanes of that size.
type fragment struct {
	at          vm.Address
	bytes, lane int
}

// contiguous takes the largest fragments first, which keeps each aligned in the vector.
func contiguous(start vm.Address, bytes int) fragments {
	return func(yield func(fragment) bool) {
		for done := 0; done < bytes; {
			size := 1 << (bits.Len(uint(bytes-done)) - 1)
			if !yield(fragment{start.Plus(done), size, done / size}) {
				return
			}
			done += size
		}
	}
}

func scattered(size, count int, at func(lane int) vm.Address) fragments {
	return func(yield func(fragment) bool) {
		for lane := range count {
			if !yield(fragment{at(lane), size, lane}) {
				return
			}
		}
	}
}

// load relies on the first fragment clearing the rest of the register.
func (t *target) load(dst reg, stored dtype.DType, from fragments) {
	packed := t.vector()
	for f := range from {
		if f.lane == 0 {
			t.emitAt(instr{Form: ldr[f.bytes], Def: packed}, f.at)
		} else {
			t.emitAt(instr{Form: ld1[f.bytes], Imm: uint8(f.lane), Def: packed, Uses: [6]reg{packed}}, f.at)
		}
	}
	t.widen(dst, packed, stored)
}

func (t *target) store(src reg, stored dtype.DType, to fragments) {
	packed := t.narrow(src, stored)
	for f := range to {
		in := instr{Form: str[f.bytes], Uses: [6]reg{packed}}
		if f.lane != 0 {
			in.Form, in.Imm = st1[f.bytes], uint8(f.lane)
		}
		t.emitAt(in, f.at)
	}
}

func (t *target) Load(dst reg, stored dtype.DType, a vm.Address, count int) {
	if stored.Size() >= 4 && count == t.lanes {
		t.emitAt(instr{Form: ldr[count*stored.Size()], Def: dst}, a)
	} else {
		t.load(dst, stored, contiguous(a, count*stored.Size()))
	}
}

func (t *target) Store(src reg, stored dtype.DType, a vm.Address, count int) {
	t.store(src, stored, contiguous(a, count*stored.Size()))
}

func (t *target) Gather(dst reg, stored dtype.DType, count int, at func(lane int) vm.Address) {
	t.load(dst, stored, scattered(stored.Size(), count, at))
}

func (t *target) Scatter(src reg, stored dtype.DType, count int, at func(lane int) vm.Address) {
	t.store(src, stored, scattered(stored.Size(), count, at))
}

func (t *target) Broadcast(dst reg, stored dtype.DType, a vm.Address) {
	if size := stored.Size(); size >= 4 {
		t.emitAt(instr{Form: ld1r[size], Def: dst}, a)
	} else {
		t.widen(dst, t.emitAt(instr{Form: ld1r[size], Def: t.vector()}, a), stored)
	}
}

func (t *target) LoadColumns(dst reg, a vm.Address, rowBytes int) {
	var rows [vm.ColumnsPerLoad]reg
	for i := range t.lanes {
		rows[i] = t.emitAt(instr{Form: ldr[vectorBytes], Def: t.vector()}, a.Plus(i*rowBytes))
	}
	for half, zip := range []pair{zip1, zip2} {
		upper := t.emit(zip.of(4), t.vector(), rows[0], rows[1])
		lower := t.emit(zip.of(4), t.vector(), rows[t.lanes-2], rows[t.lanes-1])
		t.emit(zip1.of(8), dst+reg(2*half), upper, lower)
		t.emit(zip2.of(8), dst+reg(2*half+1), upper, lower)
	}
}
