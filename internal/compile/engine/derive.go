package engine

import (
	"context"
	"crypto/sha256"
	"encoding/binary"

	"github.com/tenon-ml/tenon/internal/compile/plan"
	"github.com/tenon-ml/tenon/internal/cpu/native"
	"github.com/tenon-ml/tenon/internal/graph/ir"
	"github.com/tenon-ml/tenon/internal/runtime/memory"
)

// deriver makes the constants that lowering asks for, such as weights in another order.
type deriver struct {
	firstConstant int
	constants     []*memory.Buffer // nil for one whose value is not known yet
	shared        *Constants
	derived       []derived
	numbers       map[digest]int
}

type derived struct {
	name   digest
	recipe *ir.Node // over the graph's Params
}

// longestRecipe keeps the search for a constant from walking the whole graph.
const longestRecipe = 64

// derive implements rewrite.Target.Derive.
func (d *deriver) derive(n *ir.Node) *ir.Node {
	var key []byte
	positions, isConstant, entered := map[*ir.Node]int{}, true, 0
	ir.Walk([]*ir.Node{n}, func(n *ir.Node, _ []*ir.Node) bool {
		entered++
		isConstant = isConstant && entered <= longestRecipe && n.Op != ir.Data && (n.Op != ir.Param || d.valueOf(n) != nil)
		return isConstant
	}, func(n *ir.Node, args []*ir.Node) {
		if positions[n] = len(positions); n.Op == ir.Param {
			key = binary.AppendUvarint(ir.AppendInts(append(key, byte(ir.Data), byte(n.DType)), n.Dims), d.valueOf(n).ID())
			return
		}
		key = n.AppendKey(key)
		for _, arg := range args {
			key = binary.AppendUvarint(key, uint64(positions[arg]))
		}
	})
	if !isConstant {
		return nil
	}
	name := digest(sha256.Sum256(key))
	if _, ok := d.numbers[name]; !ok {
		if d.numbers == nil {
			d.numbers = map[digest]int{}
		}
		d.numbers[name], d.derived = len(d.derived), append(d.derived, derived{name, n})
	}
	return ir.New(ir.Def{Op: ir.Data, DType: n.DType, Dims: n.Dims, Ints: []int{d.numbers[name]}})
}

func (d *deriver) valueOf(param *ir.Node) *memory.Buffer {
	if param.Ints[0] < d.firstConstant {
		return nil
	}
	return d.constants[param.Ints[0]-d.firstConstant]
}

func (d *deriver) compute(ctx context.Context, recipe *ir.Node, o Options) (*memory.Buffer, error) {
	copies := map[*ir.Node]*ir.Node{}
	ir.Walk([]*ir.Node{recipe}, func(*ir.Node, []*ir.Node) bool { return true }, func(n *ir.Node, args []*ir.Node) {
		if n.Op == ir.Param {
			copies[n] = ir.NewData(n.DType, n.Dims, d.valueOf(n))
			return
		}
		copied := make([]*ir.Node, len(args))
		for i, arg := range args {
			copied[i] = copies[arg]
		}
		copies[n] = ir.New(n.Def, copied...)
	})
	buffers, err := evaluate(ctx, []*ir.Node{copies[recipe]}, false, o)
	if err != nil {
		return nil, err
	}
	return buffers[0], nil
}

// supply gives a plan its derived constants, and returns what must live as long as it does.
// One that is only ever read in packed form is just a name, and has a value only while it is packed.
func (d *deriver) supply(ctx context.Context, p *plan.Plan, known *native.Constants, o Options) (kept []*memory.Buffer, err error) {
	if len(d.derived) == 0 {
		return nil, nil
	}
	known.Compute = func(buffer int) (*memory.Buffer, error) {
		return d.compute(ctx, d.derived[p.Buffers[buffer].Node.Ints[0]].recipe, o)
	}
	unpacked := p.ReadUnpacked()
	for i := range p.Buffers {
		if p.Buffers[i].Node.Op != ir.Data {
			continue
		}
		name, cache := d.derived[p.Buffers[i].Node.Ints[0]].name, &d.shared.packedOnly
		if unpacked[i] {
			cache = &d.shared.folded
		}
		value := cache.Get(name)
		if value == nil {
			if value = new(memory.Buffer); unpacked[i] {
				if value, err = known.Compute(i); err != nil {
					return nil, err
				}
			}
			cache.Add(name, value)
		}
		p.Buffers[i].Data, known.Buffers[i], kept = value.Bytes, value, append(kept, value)
	}
	return kept, nil
}
