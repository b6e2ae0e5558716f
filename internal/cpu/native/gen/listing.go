package gen

import (
	"fmt"
	"strings"

	"github.com/tenon-ml/tenon/internal/codegen/kernel"
	"github.com/tenon-ml/tenon/internal/codegen/vm"
	"github.com/tenon-ml/tenon/internal/compile/machine"
)

// listing is the text of a step's kernels, each once.
type listing struct {
	text strings.Builder
	keys map[string]bool
}

// List returns the assembly of the kernels that prepare asks for. It loads none of them, and packs no constant.
func List(description *machine.Description, instructions *vm.Machine, prepare func(g *Generator)) (string, error) {
	g := New(description, instructions)
	g.listing = &listing{keys: map[string]bool{}}
	prepare(g)
	return g.listing.text.String(), g.Err
}

// OnlyLists reports whether the step will never run, so that its constants need no packing.
func (g *Generator) OnlyLists() bool { return g.listing != nil }

func (g *Generator) list(d kernel.Description) {
	l := g.listing
	if l.keys[string(g.key)] {
		return
	}
	l.keys[string(g.key)] = true
	b, err := g.write(d)
	if err != nil {
		g.Fail(err)
		return
	}
	fmt.Fprintf(&l.text, "; %s\n", title(d))
	for _, line := range b.List() {
		if !strings.HasSuffix(line, ":") {
			l.text.WriteString("    ")
		}
		l.text.WriteString(line + "\n")
	}
}

func title(d kernel.Description) string {
	switch d := d.(type) {
	case *kernel.Loop:
		return fmt.Sprint("Loop over ", d.Dims[d.First:])
	case kernel.GEMM:
		return fmt.Sprintf("GEMM %dx%d", d.Rows, d.Columns)
	case kernel.QuantizedGEMM:
		return fmt.Sprintf("QuantizedGEMM %dx%d", d.Rows, d.Columns)
	}
	return strings.TrimPrefix(fmt.Sprintf("%T", d), "kernel.")
}
