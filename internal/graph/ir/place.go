package ir

import (
	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/base/fault"
	"github.com/tenon-ml/tenon/internal/runtime/device"
	"github.com/tenon-ml/tenon/internal/runtime/memory"
)

// Place returns where the node's value lies, or will. It follows from the arguments.
func (n *Node) Place() device.ID { return n.place }

// Split returns how the value is to be divided over a mesh, if it is stored.
func (n *Node) Split() device.Split { return n.split }

// Layout returns the node's shape, Place and Split.
func (n *Node) Layout() device.Layout {
	return device.Layout{DType: n.DType, Dims: n.Dims, Place: n.place, Split: n.split}
}

// Put sets the Place and the Split of a node that nothing uses yet.
func (n *Node) Put(place device.ID, split device.Split) { n.place, n.split = place, split }

// NewPlacedData is NewData for a user's values, which stay where they are until a Transfer moves them.
func NewPlacedData(dt dtype.DType, dims []int, buffer *memory.Buffer) *Node {
	n := newOutput(dt, dims, buffer)
	if buffer.Remote != nil {
		n.Put(buffer.Remote.Place, buffer.Remote.Split)
	} else if n.Count() > 1 {
		n.place = device.Host
	}
	return n
}

// TransferAttrs belongs to a Transfer.
type TransferAttrs struct {
	To    device.ID
	Split device.Split
}

func (a TransferAttrs) appendKey(key []byte) []byte {
	return appendNumbers(key, int(a.To), int(a.Split))
}

// NewTransfer returns x's value in another place, or divided in another way.
func NewTransfer(x *Node, to device.ID, split device.Split) *Node {
	if args := x.Args(); x.Op == Transfer && x.place == to && len(args) > 0 {
		x = args[0] // so that no unit ever has to hold more than its part
	}
	return New(Def{Op: Transfer, DType: x.DType, Dims: x.Dims, Attrs: TransferAttrs{to, split}}, x)
}

// Destination returns the arguments of NewTransfer.
func (d *Def) Destination() (device.ID, device.Split) {
	a := d.Attrs.(TransferAttrs)
	return a.To, a.Split
}

// placeAmong settles the place of a new node, and refuses arguments that lie apart.
func (n *Node) placeAmong(args []*Node) {
	for _, arg := range args {
		// What a traced function captures is a constant, which is copied to wherever that runs.
		captured := arg.place == device.Host && n.Traced() && !arg.Traced()
		if arg.place == n.place || arg.place == device.Anywhere || captured {
			continue
		}
		if n.place != device.Anywhere {
			fault.Raise(fault.ErrValue, "one operand is on %v and another on %v; use To", n.place, arg.place)
		}
		n.place = arg.place
	}
}
