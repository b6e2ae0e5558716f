package plan

import (
	"fmt"
	"strings"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// String lists the buffers and the steps. An access is written as its buffer, any offset, and its strides:
// b2+8(16,1). A value in a loop is v and its number.
func (p *Plan) String() string {
	var w listing
	w.line("buffers, with an arena of %d bytes", p.ArenaBytes)
	for i := range p.Buffers {
		b := &p.Buffers[i]
		w.line("  b%d %s%s %s", i, typeName(b.Node.DType), sizes(b.Node.Dims), b.place())
	}
	for i := range p.Steps {
		w.step(i, &p.Steps[i])
	}
	return w.String()
}

func (b *Buffer) place() string {
	switch {
	case b.Role == Input:
		return fmt.Sprint("input ", b.Index)
	case b.Role == Output:
		return fmt.Sprint("output ", b.Index)
	case b.Role == Literal:
		return "literal"
	case b.Bytes == 0:
		return "not stored"
	}
	return fmt.Sprint("arena+", b.Offset)
}

type listing struct{ strings.Builder }

func (w *listing) line(format string, args ...any) { fmt.Fprintf(w, format+"\n", args...) }

func (w *listing) step(number int, s *Step) {
	var kernel, division string
	if s.Algorithm != nil {
		kernel, division = s.Algorithm.describe()
	}
	switch {
	case s.OnPortable():
		w.line("step %d: %s, on portable", number, s.Kind())
	case kernel != "":
		w.line("step %d: %s: %s", number, s.Kind(), kernel)
	default:
		w.line("step %d: %s", number, s.Kind())
	}
	if division != "" {
		w.line("  %s", division)
	}
	switch {
	case s.Product != nil:
		if m := s.source(); m != nil {
			w.product(&m.ProductParts)
		}
		w.product(s.Product.Parts())
	case s.Loop != nil:
		w.loop(s.Loop)
	default:
		for i := range s.Call.Args {
			w.line("  reads %s", s.Call.Args[i].text())
		}
		for _, a := range s.Call.outputs() {
			w.line("  writes %s", a.text())
		}
	}
}

func (w *listing) product(parts *ProductParts) {
	w.line("  A = %s", parts.A.text())
	w.line("  B = %s", parts.B.text())
	w.loop(parts.Epilogue)
}

func (w *listing) loop(l *Loop) {
	kept := len(l.Dims) - l.Reduced
	if l.Reduced > 0 {
		w.line("  for %s reducing %s, vectors along axis %d", sizes(l.Dims[:kept]), sizes(l.Dims[kept:]),
			l.VectorAxis())
	} else {
		w.line("  for %s", sizes(l.Dims))
	}
	for axis, extent := range l.Needed {
		if extent != 0 {
			w.line("    only what the run needs of axis %d", axis)
		}
	}
	for i := range l.Exprs {
		w.line("    v%d %s = %s", i, typeName(l.Exprs[i].DType), l.exprText(&l.Exprs[i]))
	}
	for _, store := range l.Stores {
		w.line("    %s = v%d", l.Accesses[store.Access].text(), store.Expr)
	}
}

func (l *Loop) exprText(e *Expr) string {
	switch e.Op {
	case ir.Param, ir.Iota:
		return l.Accesses[e.Access].text()
	case ir.Const:
		if e.DType.Is(dtype.Float) {
			return fmt.Sprintf("%.6g", e.Value.Float())
		}
		return fmt.Sprint(e.Value.Int())
	case ir.Dot:
		return "A·B"
	case ir.Reduce:
		return fmt.Sprintf("reduce %v v%d", e.Combine, e.Args[0])
	}
	text := e.Op.String()
	for _, arg := range e.Args {
		text += fmt.Sprint(" v", arg)
	}
	return text
}

func (a *Access) text() string {
	text := "iota"
	if a.Buffer != NoBuffer {
		text = fmt.Sprint("b", a.Buffer)
	}
	if a.Offset != 0 {
		text += fmt.Sprintf("%+d", a.Offset)
	}
	text += "(" + commas(a.Strides) + ")"
	for _, term := range a.Indirect {
		text += fmt.Sprintf("+%d*{%s}", term.Scale, term.Index.text())
	}
	return text
}

func (o *Operand) text() string {
	text := o.Access.text() + " " + typeName(o.DType) + sizes(o.Dims)
	if o.Blocks != 0 {
		text += " in " + o.Blocks.Layout().Name
	}
	for _, length := range o.Lengths {
		text += fmt.Sprintf(", axis %d up to {%s}", length.Axis, length.From.text())
	}
	return text
}

func sizes(dims []int) string { return "[" + commas(dims) + "]" }

func commas(numbers []int) string {
	return strings.ReplaceAll(strings.Trim(fmt.Sprint(numbers), "[]"), " ", ",")
}
