package plan

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/compile/machine"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// inputs makes the Params of one graph.
type inputs struct{ params, writable []*ir.Node }

func (in *inputs) add(dt dtype.DType, dims ...int) *ir.Node {
	in.params = append(in.params, ir.NewParam(dt, dims, len(in.params)))
	return in.params[len(in.params)-1]
}

func (in *inputs) floats(dims ...int) *ir.Node { return in.add(dtype.F32, dims...) }

func (in *inputs) donated(dims ...int) *ir.Node {
	in.writable = append(in.writable, in.floats(dims...))
	return in.writable[len(in.writable)-1]
}

// plan plans for a back end that fuses all that one can.
func (in *inputs) plan(outputs ...*ir.Node) *Plan {
	return in.planFor(vectorMachine, outputs...)
}

func (in *inputs) planFor(m *machine.Description, outputs ...*ir.Node) *Plan {
	f := ir.NewFunc(in.params, outputs)
	for _, param := range in.writable {
		f.Params[param.ParamIndex()].MakeWritable()
	}
	p, err := New(context.Background(), &f.Graph, m)
	if err != nil {
		panic(err)
	}
	return p
}

func TestPlanningStopsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	x := ir.NewParam(dtype.F32, []int{4}, 0)
	if _, err := New(ctx, ir.NewGraph([]*ir.Node{exp(x)}), vectorMachine); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

var vectorMachine = &machine.Description{VectorBytes: 32, PlanningLanes: machine.Portable.PlanningLanes}

func add(a, b *ir.Node) *ir.Node { return ir.Apply(ir.Add, a, b) }

func exp(x *ir.Node) *ir.Node { return ir.Apply(ir.Exp, x) }

func transposed(x *ir.Node) *ir.Node { return ir.Permute(x, []int{1, 0}) }

// scan stands for any operation that does not fuse.
func scan(x *ir.Node) *ir.Node { return ir.NewCumulative(ir.Add, x, 0, false) }

// rowSums repeats each row's sum along the row.
func rowSums(x *ir.Node) *ir.Node { return ir.Restore(ir.NewReduce(ir.Add, x, 1), x.Dims, 1) }

// updated overwrites rows of a matrix, from one that is known at run time.
func (in *inputs) updated(x, rows *ir.Node) *ir.Node {
	start := ir.NewBroadcast(in.add(dtype.I64), rows.Dims, nil)
	return ir.NewScatter(ir.Overwriting(x.DType), x, rows, []int{0, 1}, []int{0}, start)
}

func expectSteps(t *testing.T, p *Plan, want string) {
	t.Helper()
	var kinds []string
	for i := range p.Steps {
		kinds = append(kinds, p.Steps[i].Kind())
	}
	if got := strings.Join(kinds, " "); got != want {
		t.Errorf("the steps are %q, want %q", got, want)
	}
}
