package vm

import "github.com/tenon-ml/tenon/internal/base/dtype"

// While runs body until no lane of the mask v is set. The body gets the mask, and returns the next one.
// It runs for every lane or for none, so it must leave the finished ones as they are, and it must
// come to an end for any values: lanes past the end of the data take part too.
func (v Value) While(body func(pending Value) Value) {
	pending := v.Variable(v.Parts)
	anyPart := pending.FoldParts(Value.Or).Variable(1)
	v.b.target.While(anyPart.first, v.laneBytes(), false, func() {
		pending.Set(body(pending))
		anyPart.Set(pending.FoldParts(Value.Or))
	})
}

// Rarely runs body for each part of the mask v that has a lane set. The code around it has first call on the registers.
func (v Value) Rarely(body func(part int)) {
	for part := range v.Parts {
		pending := v.Part(part).Variable(1)
		v.b.target.While(pending.first, v.laneBytes(), true, func() {
			body(part)
			pending.Set(v.b.Bits(dtype.Bool, 0))
		})
	}
}
