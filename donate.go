package tenon

import (
	"encoding/binary"

	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// Donate marks the tensors in a tree as arguments whose memory [Func.Call] may reuse for its results,
// so that a model or a cache is updated in place. After that call they, and any unevaluated
// tensor that depends on them, give [ErrDonated]: never changed values. Memory that is wrapped,
// captured, passed twice or otherwise shared is copied instead.
//
// A call overwrites its arguments as late as it can, and one that fails or is cancelled before
// then leaves them as they were. If only such updates remain, as in a training step, it then runs to its
// end. With other work ahead, such as a loop, it stops 0.1 s after its context does, and the arguments stay ended.
//
// Anywhere but as the argument of a Call outside a trace, the result is just the same values.
func Donate[T any](tree T) T {
	donate(&tree)
	return tree
}

func donate(tree treeRef) {
	leaves, err := tensorTrees.Flatten(tree)
	if err != nil {
		return // Call reports it
	}
	source := here("Donate")
	for i, t := range leaves {
		if t.node != nil && !t.node.Traced() && !t.node.IsDonation() && t.node.Cell().Ended() == nil {
			leaves[i].node = ir.NewDonation(t.node)
			leaves[i].node.Source = source
		}
	}
	tensorTrees.Replace(tree, leaves)
}

// appendArgumentKey appends what a trace depends on in one of its arguments.
func (t Tensor) appendArgumentKey(key []byte) []byte {
	if t.node.IsDonation() {
		key = append(key, 0) // with which no shape begins
	}
	if place := t.node.Place(); place.Remote() {
		key = binary.AppendUvarint(append(key, 0xFE), uint64(place)) // nor with this
	}
	return t.shape.appendKey(key)
}

// allowOverwriting lets a plan write to each of params that stands for a donated argument.
func allowOverwriting(params, args []*ir.Node) {
	for i, n := range args {
		if n.IsDonation() {
			params[i].MakeWritable()
		}
	}
}
