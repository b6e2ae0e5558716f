package tenon

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tenon-ml/tenon/internal/base/fault"
	"github.com/tenon-ml/tenon/internal/graph/ir"
	"github.com/tenon-ml/tenon/internal/runtime/device"
)

// NewMesh arranges devices of one plugin in a grid, in row-major order, and returns that as one
// Device. A tensor on it is whole on every device, except along the axes given to [Tensor.Shard].
// Equal arguments give equal meshes.
func NewMesh(devices []Device, axes ...Dim) (mesh Device, err error) {
	err = attempt("NewMesh", func() {
		grid := shapeOf(U8, axes)
		if len(axes) == 0 || len(devices) == 0 || grid.Count() != len(devices) {
			fault.Raise(ErrShape, "%d devices do not make a grid with the axes %v", len(devices), axes)
		}
		d := device.Device{Driver: devices[0].id().Device().Driver, Mesh: grid.Sizes()}
		var dims, members []string
		for _, dim := range axes {
			d.Axes, dims = append(d.Axes, int(dim.name)), append(dims, dim.name.Of(dim.size).String())
		}
		for i, member := range devices {
			member.requireMember(devices[:i])
			d.Units, members = append(d.Units, member.id().Device().Units[0]), append(members, member.String())
		}
		d.Name = fmt.Sprintf("mesh{%s} of %s", strings.Join(dims, ","), strings.Join(members, ","))
		mesh = Device(device.Register(d).Ref())
	}).orNil()
	return mesh, err
}

func (d Device) requireMember(earlier []Device) {
	switch own := d.id().Device(); {
	case !d.id().Remote() || own.Mesh != nil:
		fault.Raise(ErrValue, "a mesh is made of a plugin's devices, and %v is not one; see package pjrt", d)
	case slices.Contains(earlier, d):
		fault.Raise(ErrValue, "%v is listed twice", d)
	case len(earlier) > 0 && own.Driver != earlier[0].id().Device().Driver:
		fault.Raise(ErrValue, "%v and %v belong to different plugins", earlier[0], d)
	}
}

// Shard divides axis a of a tensor on a mesh evenly over an axis of that mesh, so that each device
// holds one part. It takes the place of any axis that was divided over that one, and over may be
// [Unnamed] to make a whole again. The values do not change.
//
// The mark travels with the axis, into results and gradients, and XLA works out what the devices
// must exchange. A result keeps a marked axis whole if its size no longer divides evenly, or if an
// earlier axis has the same mark.
func (t Tensor) Shard(a, over Axis) Tensor {
	return record("Shard", func() Tensor {
		s := *t.shape
		axis := t.shape.axis(a)
		place := t.node.Place()
		mesh := place.Device()
		if mesh.Mesh == nil {
			fault.Raise(ErrValue, "%v is on %v, which is not a mesh; use To with one from NewMesh", s, place)
		}
		s.axes[axis].shardedOver = 0
		if over != Unnamed {
			s.shard(axis, mesh, meshShape(mesh).axis(over))
		}
		return newTensor(ir.NewTransfer(t.node, place, s.splitOn(place)), s)
	}, t)
}

func meshShape(mesh *device.Device) *Shape {
	dims := make([]Dim, len(mesh.Mesh))
	for i, size := range mesh.Mesh {
		dims[i] = Axis(mesh.Axes[i]).Of(size)
	}
	s := shapeOf(U8, dims)
	return &s
}

func (s *Shape) shard(axis int, mesh *device.Device, over int) {
	if s.axes[axis].size%mesh.Mesh[over] != 0 {
		fault.Raise(ErrShape, "axis %v of %v does not divide evenly among %d devices",
			s.label(axis), *s, mesh.Mesh[over])
	}
	mark := uint8(over + 1)
	for i, d := range s.dims() {
		if d.shardedOver == mark {
			s.axes[i].shardedOver = 0
		}
	}
	s.axes[axis].shardedOver = mark
}

// splitOn returns how a tensor of this shape is divided in a place.
func (s *Shape) splitOn(place device.ID) (split device.Split) {
	mesh := place.Device().Mesh
	var taken [MaxRank]bool
	for axis, d := range s.dims() {
		if over := int(d.shardedOver) - 1; over >= 0 && over < len(mesh) && !taken[over] && d.size%mesh[over] == 0 {
			split, taken[over] = split.With(axis, over), true
		}
	}
	return split
}
