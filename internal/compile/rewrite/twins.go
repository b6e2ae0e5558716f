package rewrite

import (
	"bytes"
	"encoding/binary"
	"hash/maphash"

	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// twins finds, among the nodes of a graph in the making, one that computes the same as another.
// A map from strings would allocate for every node, in every pass.
type twins struct {
	graph  *ir.Graph
	keys   []byte           // of all the nodes, end to end
	starts []int            // in keys, by ID, and then the end
	byHash map[uint64]int32 // IDs; a hash that is taken passes to the next number
}

var seed = maphash.MakeSeed()

func newTwins(g *ir.Graph) twins {
	const usualKeyBytes = 16
	expected := cap(g.Nodes)
	return twins{
		graph: g, keys: make([]byte, 0, expected*usualKeyBytes),
		starts: make([]int, 1, expected+1), byHash: make(map[uint64]int32, expected),
	}
}

// add returns n's twin, or else adds n to the graph.
func (t *twins) add(n *ir.Node) *ir.Node {
	start := len(t.keys)
	t.keys = n.AppendKey(t.keys)
	for _, arg := range n.Args() {
		t.keys = binary.AppendUvarint(t.keys, uint64(arg.ID))
	}
	key := t.keys[start:]
	for hash := maphash.Bytes(seed, key); ; hash++ {
		id, taken := t.byHash[hash]
		if !taken {
			t.byHash[hash] = int32(len(t.graph.Nodes))
			t.starts = append(t.starts, len(t.keys))
			return t.graph.Add(n)
		}
		if bytes.Equal(key, t.keys[t.starts[id]:t.starts[id+1]]) {
			t.keys = t.keys[:start]
			return t.graph.Nodes[id]
		}
	}
}
