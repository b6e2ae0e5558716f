package native

import (
	"github.com/tenon-ml/tenon/internal/compile/machine"
	"github.com/tenon-ml/tenon/internal/compile/plan"
	"github.com/tenon-ml/tenon/internal/cpu/native/attention"
	"github.com/tenon-ml/tenon/internal/cpu/native/cumulative"
	"github.com/tenon-ml/tenon/internal/cpu/native/fft"
	"github.com/tenon-ml/tenon/internal/cpu/native/gen"
	"github.com/tenon-ml/tenon/internal/cpu/native/scatter"
	"github.com/tenon-ml/tenon/internal/cpu/native/sort"
	"github.com/tenon-ml/tenon/internal/graph/ir"
	"github.com/tenon-ml/tenon/internal/runtime/run"
)

func hasTemplate(m *machine.Description, call *plan.Call) bool {
	switch call.Def.Op {
	case ir.Attention:
		return attention.Fits(call)
	case ir.AttentionGrad:
		return true
	case ir.Scatter:
		return scatter.Fits(m, call)
	case ir.Sort, ir.ArgSort:
		return sort.Fits(call)
	case ir.Cumulative:
		return cumulative.Fits(call)
	case ir.FFT:
		return fft.Fits(call)
	}
	return false
}

// callSteps has the generated form of each operation that runs by itself.
var callSteps = map[ir.Op]func(g *gen.Generator, call *plan.Call) run.Step{
	ir.Attention:     attention.Prepare,
	ir.AttentionGrad: attention.PrepareGradient,
	ir.Scatter:       scatter.Prepare,
	ir.Sort:          sort.Prepare,
	ir.ArgSort:       sort.Prepare,
	ir.Cumulative:    cumulative.Prepare,
	ir.FFT:           fft.Prepare,
}

// Fuses is the description's.
func (b *Backend) Fuses(n *ir.Node) bool { return b.description.Fuses(n) }

// Keeps is the description's.
func (b *Backend) Keeps(n *ir.Node) bool { return b.description.Keeps(n) }

// MultipliesBytes is the description's.
func (b *Backend) MultipliesBytes() bool { return b.description.MultipliesBytes() }
