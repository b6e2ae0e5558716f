// Package bucket rounds sizes up to a few, since a device takes seconds to compile for each shape.
package bucket

import "github.com/tenon-ml/tenon"

// Size returns the first of least, least×growth, least×growth² and so on that is not less than n.
func Size(n, least, growth int) int {
	size := least
	for size < n {
		size *= growth
	}
	return size
}

// Zeros returns a tensor that is made on the device, and not copied there.
func Zeros(s tenon.Shape, d tenon.Device) tenon.Tensor {
	if d == tenon.DefaultDevice() {
		return tenon.Full(s, 0)
	}
	return tenon.Zeros(s.DType()).To(d).BroadcastTo(s)
}
