package vm

import "github.com/tenon-ml/tenon/internal/base/dtype"

// A field is an integer of 8 or 16 bits that shares a U32 lane with its neighbours in memory.

// LoadBytes reads so many bytes into as many parts as they need. The rest of the last part is 0.
func (b *Builder) LoadBytes(start Address, count int) Value {
	width := b.Machine.VectorBytes
	v := b.NewValue(dtype.U32, (count+width-1)/width)
	for part := range v.Parts {
		b.target.LoadBytes(v.reg(part), start.Plus(part*width), min(count-part*width, width))
	}
	return v
}

// StoreBytes writes the first bytes of v.
func (b *Builder) StoreBytes(start Address, count int, v Value) {
	width := b.Machine.VectorBytes
	v = v.inRegisters()
	for part := 0; part*width < count; part++ {
		b.target.StoreBytes(v.reg(part), start.Plus(part*width), min(count-part*width, width))
	}
}

// FirstBytes returns the U32 vector that has all the bits of so many bytes set.
func (b *Builder) FirstBytes(count int) Value {
	mask := make([]byte, b.Machine.VectorBytes)
	for i := range count {
		mask[i] = 0xFF
	}
	return b.value(dtype.U32, 4, b.target.Constant(mask), 1)
}

// SwapBytes reverses the bytes of each 32-bit lane.
func (v Value) SwapBytes() Value {
	places := make([]byte, v.b.Machine.VectorBytes)
	for i := range places {
		places[i] = byte(i%PieceBytes ^ 3)
	}
	return v.fresh().applyToBytes(LookUpBytes, v, v.b.value(v.Type, 4, v.b.target.Constant(places), 1)).As(v.Type)
}

// ApplyToFields returns Add, Sub, Max or Min of each field of v and w, or Mul of 16-bit ones.
//
//go:noinline
func (v Value) ApplyToFields(op Op, field dtype.DType, w Value) Value {
	v, w = v.inRegisters(), w.inRegisters()
	result := v.b.NewValue(dtype.U32, partsOf(v, w))
	for part := range result.Parts {
		v.b.target.ApplyToFields(op, field, result.reg(part), v.reg(part), w.reg(part))
	}
	return result
}

// StoreExact is StoreRuns for lanes that hold only values of the stored type. Where neighbouring parts fill
// a vector with narrow elements, it packs them together.
func (b *Builder) StoreExact(stored dtype.DType, parts int, runs func(part int) Run, v Value) {
	raw, done := rawType(stored), 0
	if together := 4 / raw.Size(); together > 1 && raw != dtype.F16 && b.fills(dtype.I32) && v.Parts == parts {
		for ; done+together <= parts && b.adjoin(raw, runs, done, together); done += together {
			packed := v.Slice(done, done+together).encoded(stored).packed(raw)
			b.StoreBytes(runs(done).Start, b.Machine.VectorBytes, packed)
		}
	}
	if done < parts {
		b.StoreRuns(stored, parts-done, func(part int) Run { return runs(done + part) }, v.Slice(done, parts))
	}
}

// adjoin reports whether so many runs from first on are whole, and follow each other in memory.
func (b *Builder) adjoin(stored dtype.DType, runs func(part int) Run, first, count int) bool {
	start := runs(first).Start
	for i := range count {
		run := runs(first + i)
		if !run.contiguous(stored) || run.Count < b.Lanes || run.Start != start.Plus(i*b.Lanes*stored.Size()) {
			return false
		}
	}
	return true
}

// packed returns the vector whose fields are the lanes of v's two or four parts.
func (v Value) packed(field dtype.DType) Value {
	pack := func(op ByteOp, x, y Value) Value { return x.fresh().applyToBytes(op, x, y) }
	toShorts, toBytes := PackShorts, PackBytes
	switch field {
	case dtype.U16:
		toShorts = PackUnsignedShorts
	case dtype.U8:
		toBytes = PackUnsignedBytes
	}
	fields := pack(toShorts, v.Part(0), v.Part(1))
	if v.Parts > 2 {
		fields = pack(toBytes, fields, pack(toShorts, v.Part(2), v.Part(3)))
	}
	// Each piece now has a share of every part.
	const lanesPerPiece = PieceBytes / 4
	share, perPart := lanesPerPiece/v.Parts, v.b.Lanes/v.Parts
	return fields.Shuffle(fields, func(lane int) int {
		return lane%perPart/share*lanesPerPiece + lane/perPart*share + lane%share
	})
}
