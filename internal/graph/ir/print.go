package ir

import (
	"fmt"
	"strings"

	"github.com/tenon-ml/tenon/internal/base/dtype"
)

// String lists the nodes, one to a line, with their bodies indented below them.
func (g *Graph) String() string {
	var text strings.Builder
	for _, n := range g.Nodes {
		fmt.Fprintf(&text, "%%%d = %v%s%s : %s\n", n.ID, n.Op, references(n.Args()), n.details(), n.typeText())
		for _, body := range n.Bodies {
			for line := range strings.Lines(body.String()) {
				text.WriteString("    " + line)
			}
		}
	}
	fmt.Fprintf(&text, "return%s\n", references(g.Outputs))
	return text.String()
}

func references(nodes []*Node) string {
	var text strings.Builder
	for _, n := range nodes {
		fmt.Fprintf(&text, " %%%d", n.ID)
	}
	return text.String()
}

func (d *Def) details() string {
	switch {
	case d.Attrs != nil:
		return fmt.Sprintf(" %+v", d.Attrs)
	case d.Op != Const && d.Op != Scalar:
		return ""
	case d.DType.Is(dtype.Complex):
		return fmt.Sprintf(" %.6g", complex(d.Value.Float(), dtype.Literal{Bits: d.Value.ImagBits}.Float()))
	case d.DType.Is(dtype.Float):
		return fmt.Sprintf(" %.6g", d.Value.Float())
	}
	return fmt.Sprintf(" %d", d.Value.Int())
}

func (d *Def) typeText() string {
	var types []string
	for _, t := range d.ResultTypes() {
		types = append(types, t.String())
	}
	return strings.Join(types, ", ")
}

func (t Type) String() string { return fmt.Sprintf("%v%v", t.DType, t.Dims) }

func (a ParamAttrs) String() string {
	if a.Writable {
		return fmt.Sprint(a.Index, " writable")
	}
	return fmt.Sprint(a.Index)
}

func (a DotAttrs) String() string {
	if a.Depth != 0 {
		return fmt.Sprintf("{BatchAxes:%d Depth:length %d}", a.BatchAxes, a.Depth)
	}
	return fmt.Sprintf("{BatchAxes:%d}", a.BatchAxes)
}

func (a DerivedAttrs) String() string {
	var ops []string
	for _, n := range a.Recipe.Nodes[len(a.Params):] {
		ops = append(ops, n.Op.String())
	}
	return fmt.Sprintf("%v of params %v", ops, a.Params)
}
