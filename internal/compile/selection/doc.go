// Package selection makes every choice that depends on the machine, from its description alone.
//
// It does so at two points. Pass chooses the form of each operation while it is still a graph, so that what it
// leaves can fuse: a product as a GEMM or as sums, a convolution as direct, Winograd or implicit GEMM.
// Steps then gives each planned step its kernel, packing and tasks, which depend on the strides that planning chose.
package selection
