package engine

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"slices"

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
}

// longestRecipe keeps the search for a constant from walking the whole graph.
const longestRecipe = 64

// derive implements rewrite.Target.Derive.
func (d *deriver) derive(n *ir.Node) *ir.Node {
	isConstant, entered := true, 0
	ir.Walk([]*ir.Node{n}, func(n *ir.Node, _ []*ir.Node) bool {
		entered++
		isConstant = isConstant && entered <= longestRecipe && n.Op != ir.Derived && (n.Op != ir.Param || d.valueOf(n.ParamIndex()) != nil)
		return isConstant
	}, func(*ir.Node, []*ir.Node) {})
	if !isConstant {
		return nil
	}
	return ir.NewDerived(n)
}

func (d *deriver) valueOf(param int) *memory.Buffer {
	if param < d.firstConstant {
		return nil
	}
	return d.constants[param-d.firstConstant]
}

// name is the same for the same recipe on the same values, in any program.
func (d *deriver) name(of ir.DerivedAttrs) digest {
	key := of.Recipe.AppendKey(nil)
	for _, param := range of.Params {
		key = binary.AppendUvarint(key, d.valueOf(param).ID())
	}
	return sha256.Sum256(key)
}

func (d *deriver) compute(ctx context.Context, of ir.DerivedAttrs, o Options) (*memory.Buffer, error) {
	args := make([]*ir.Node, len(of.Params))
	for i, param := range of.Recipe.Params {
		args[i] = ir.NewData(param.DType, param.Dims, d.valueOf(of.Params[i]))
	}
	buffers, err := evaluate(ctx, of.Recipe.Inline(args...), false, o)
	if err != nil {
		return nil, err
	}
	return buffers[0], nil
}

// supply gives a plan its derived constants, and returns what must live as long as it does.
// One that is only ever read in packed form is just a name, and has a value only while it is packed.
func (d *deriver) supply(ctx context.Context, p *plan.Plan, known *native.Constants, o Options) (kept []*memory.Buffer, err error) {
	if !slices.ContainsFunc(p.Buffers, func(b plan.Buffer) bool { return b.Node.Op == ir.Derived }) {
		return nil, nil
	}
	known.Compute = func(buffer int) (*memory.Buffer, error) {
		return d.compute(ctx, p.Buffers[buffer].Node.Derivation(), o)
	}
	unpacked := p.ReadUnpacked()
	for i := range p.Buffers {
		if p.Buffers[i].Node.Op != ir.Derived {
			continue
		}
		name, cache := d.name(p.Buffers[i].Node.Derivation()), &d.shared.packedOnly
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
