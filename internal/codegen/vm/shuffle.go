package vm

// PieceBytes is the part of a vector within which every machine moves lanes most cheaply.
const PieceBytes = 16

// Shuffle returns the vector whose lanes come from the given places: first those of v, and
// then those of w. Both have one part, and lanes of the Builder's full width.
func (v Value) Shuffle(w Value, from func(lane int) int) Value {
	if v.isComplex() {
		return Complex(v.Real().Shuffle(w.Real(), from), v.Imag().Shuffle(w.Imag(), from))
	}
	lanes := v.b.Lanes
	places := make([]int, lanes)
	isV, isW := true, true
	for lane := range places {
		places[lane] = from(lane)
		isV, isW = isV && places[lane] == lane, isW && places[lane] == lanes+lane
	}
	switch {
	case isV:
		return v
	case isW:
		return w
	}
	result := v.b.NewValue(v.Type, 1)
	v.b.target.Shuffle(result.first, v.inRegisters().first, w.inRegisters().first, places)
	return result
}

// Reversed returns one vector with its lanes in the opposite order.
func (v Value) Reversed() Value {
	return v.Shuffle(v, func(lane int) int { return v.b.Lanes - 1 - lane })
}
