package tenon

import (
	"fmt"
	"io"
	"strconv"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/base/format"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// String evaluates t and lays its values out as NumPy does. Past 1000 elements it
// shows only the first and last three along each axis. BF16 and the 8-bit floats
// print as F32 does. A tensor that has no values says why, between < and >.
func (t Tensor) String() string { return t.text(format.Default) }

// Format applies a verb such as %8.3f, %e, %g or %x to each element, in the layout
// of [Tensor.String]. A verb that does not suit the element type counts as %v. %.3v
// allows at most three digits after the point, and %+v puts the shape on a line before.
func (t Tensor) Format(state fmt.State, verb rune) {
	style, heading := format.Default, ""
	style.Verb = verb
	style.Width, _ = state.Width()
	if precision, ok := state.Precision(); ok {
		style.Precision = precision
	}
	for _, flag := range "+- #0" {
		switch {
		case !state.Flag(int(flag)):
		case verb != 'v' || flag == '-':
			style.Flags += string(flag)
		case (flag == '+' || flag == '#') && t.node != nil:
			heading = t.shape.String() + "\n"
		}
	}
	text := heading + t.text(style)
	if verb == 'q' {
		text = strconv.Quote(text)
	}
	_, _ = io.WriteString(state, text) // a Formatter has no way to report an error
}

func (t Tensor) text(style format.Style) (text string) {
	err := attempt("String", func() { usable(t) }).orNil()
	switch {
	case t.absent():
		return "<zero Tensor>"
	case err != nil:
	case t.node.Traced():
		return "<traced " + t.shape.String() + ">"
	default:
		dt := t.node.DType
		err = t.printedPart().read("String", DType(format.Widest(dt)), func(data []byte) {
			text = format.Layout(t.node.Dims, format.Words(dt, data, t.Rank() == 0, style))
		})
	}
	if err != nil {
		return "<error: " + err.Error() + ">"
	}
	return text
}

// printedPart gathers the elements that are not elided, so that printing copies no others.
func (t Tensor) printedPart() Tensor {
	shown, s, walks := format.Shown(t.node.Dims), *t.shape, ir.Span(0, t.Rank())
	var elided []int
	for axis, positions := range shown {
		if positions != nil {
			elided = append(elided, axis)
			s.axes[axis].size, walks[axis] = len(positions), -1
		}
	}
	if len(elided) == 0 {
		return t
	}
	return record("String", func() Tensor {
		indices := make([]*ir.Node, len(elided))
		for i, axis := range elided {
			positions := ir.NewData(dtype.I64, []int{len(shown[axis])}, copied(storedBytes(shown[axis])))
			indices[i] = ir.NewBroadcast(positions, s.Sizes(), []int{axis})
		}
		return newTensor(ir.NewGather(t.node, walks, elided, indices...), s)
	})
}
