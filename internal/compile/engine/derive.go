package engine

import (
	"context"
	"encoding/binary"
	"slices"

	"github.com/tenon-ml/tenon/internal/compile/plan"
	"github.com/tenon-ml/tenon/internal/cpu/native"
	"github.com/tenon-ml/tenon/internal/graph/ir"
	"github.com/tenon-ml/tenon/internal/runtime/memory"
)

// A derived constant is one that selection asks for, such as weights in another order.

// nameOf is the same for the same recipe on the same values, in any program.
func (b *builder) nameOf(derived *ir.Node) digest {
	of := derived.Derivation()
	key := of.Recipe.AppendKey(nil)
	for _, param := range of.Params {
		key = binary.AppendUvarint(key, b.valueOf(param).ID())
	}
	return ir.DigestOf(key)
}

// derive computes a derived constant, with a hold for the caller.
func (b *builder) derive(ctx context.Context, derived *ir.Node) (*memory.Buffer, error) {
	of := derived.Derivation()
	args := make([]*ir.Node, len(of.Params))
	for i, param := range of.Recipe.Params {
		args[i] = ir.NewData(param.DType, param.Dims, b.valueOf(of.Params[i]))
	}
	buffers, err := evaluate(ctx, of.Recipe.Inline(args...), false, b.options)
	if err != nil {
		return nil, err
	}
	return buffers[0], nil
}

// supplyDerived gives a plan its derived constants, and returns what must live as long as it does.
// One that is only ever read in packed form is just a name, and has a value only while it is packed.
func (b *builder) supplyDerived(ctx context.Context, p *plan.Plan, known *native.Constants) ([]*memory.Buffer, error) {
	if !slices.ContainsFunc(p.Buffers, func(buffer plan.Buffer) bool { return buffer.Node.Op == ir.Derived }) {
		return nil, nil
	}
	var kept []*memory.Buffer
	for i, unpacked := range p.ReadUnpacked() {
		if p.Buffers[i].Node.Op != ir.Derived {
			continue
		}
		value, err := b.derivedValue(ctx, p.Buffers[i].Node, unpacked)
		if err != nil {
			return nil, err
		}
		p.Buffers[i].Data = value.Bytes
		known.Buffers[i] = value
		kept = append(kept, value)
	}
	return kept, nil
}

// isOnlyName reports whether supplyDerived left a buffer without a value.
func isOnlyName(b *plan.Buffer) bool { return b.Node.Op == ir.Derived && b.Data == nil }

// derivedValue returns the buffer that all of a function's programs share, which has no bytes unless they are needed.
func (b *builder) derivedValue(ctx context.Context, derived *ir.Node, needed bool) (value *memory.Buffer, err error) {
	name, cache := b.nameOf(derived), &b.shared.packedOnly
	if needed {
		cache = &b.shared.folded
	}
	if found := cache.Get(name); found != nil {
		return found, nil
	}
	value = new(memory.Buffer)
	if needed {
		if value, err = b.derive(ctx, derived); err != nil {
			return nil, err
		}
	}
	cache.Add(name, value)
	return value, nil
}
