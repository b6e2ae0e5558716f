package vision

import (
	"fmt"
	"math"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/models/internal/layer"
	"github.com/tenon-ml/tenon/models/internal/picture"
	"github.com/tenon-ml/tenon/models/internal/pretrained"
)

type dinov2Config struct {
	imageConfig
	Ratio     float64 `json:"mlp_ratio"`
	Gated     bool    `json:"use_swiglu_ffn"`
	Registers int     `json:"num_register_tokens"`
}

// dinov2 is a ViT with a scale on each branch, whose positions are resized to fit the input.
type dinov2 struct {
	ViT       vit
	Registers tenon.Tensor `safetensors:"embeddings.register_tokens"` // or absent

	registers  int
	classifies bool
}

func newDINOv2(from source) (network, error) {
	c := dinov2Config{imageConfig: newImageConfig("gelu", 1e-6, 14), Ratio: 4}
	hasRegisters := from.kind.Type == "dinov2_with_registers"
	if hasRegisters {
		c.Patch, c.Registers = sides{16, 16}, 4
	}
	if err := from.Config(&c); err != nil {
		return network{}, err
	}
	c.Wide = int(float64(c.Width) * c.Ratio)
	if c.Gated {
		c.Wide = (2*c.Wide/3 + 7) / 8 * 8
	}
	if err := c.check(); err != nil {
		return network{}, err
	}
	side, rows, columns := c.Image[0]/c.Patch[0], from.height/c.Patch[0], from.width/c.Patch[1]
	switch {
	case side*side != c.patches():
		return network{}, pretrained.Unsupported("image_size", fmt.Sprint(c.Image))
	case rows*columns == 0:
		return network{}, fmt.Errorf("the preprocessor's %d by %d pixels hold no patch", from.width, from.height)
	}
	d := &dinov2{ViT: c.vit(), classifies: from.weights.Has("classifier.weight")}
	if hasRegisters && c.Registers != 0 {
		d.Registers, d.registers = learntTokens(c.Registers, c.Width), c.Registers
	}
	for i := range d.ViT.Blocks {
		b := &d.ViT.Blocks[i]
		b.AttentionScale, b.MLPScale = layer.Weight(sized(c.Width)), layer.Weight(sized(c.Width))
		if c.Gated {
			b.MLP.Up, b.MLP.activate = linear(c.Width, 2*c.Wide, true), gated
		}
	}
	if err := from.fill(d, from.kind.ViTName); err != nil {
		return network{}, err
	}
	d.ViT.Positions = resizedPositions(d.ViT.Positions.Cast(tenon.F32), side, rows, columns, hasRegisters)
	return network{images: d.apply, width: c.Width, features: 2 * c.Width}, tenon.Eval(from.Context, d.ViT.Positions)
}

func gated(x tenon.Tensor) tenon.Tensor {
	halves := x.Chunk(-1, 2)
	return halves[0].Silu().Mul(halves[1])
}

func (d *dinov2) apply(pixels tenon.Tensor) (embeddings, features tenon.Tensor) {
	x := d.ViT.embed(pixels)
	if d.registers > 0 {
		x = tenon.Concat(seq, x.Slice(seq, 0, 1), forEachImage(d.Registers, x), x.Slice(seq, 1, x.Size(seq)))
	}
	x = d.ViT.Norm.Apply(transform(d.ViT.Blocks, x, !d.classifies))
	class := x.Index(seq, 0)
	if !d.classifies {
		return class, class
	}
	return class, tenon.Concat(-1, class, x.Slice(seq, 1+d.registers, x.Size(seq)).Mean(seq))
}

// resizedPositions takes the positions of a square of patches to another grid, and keeps the class token's.
func resizedPositions(positions tenon.Tensor, side, rows, columns int, antialias bool) tenon.Tensor {
	width := positions.Size(-1)
	grid := positions.Slice(seq, 1, 1+side*side).Reshape(side, side*width)
	grid = bicubic(side, rows, antialias).MatMul(grid).Reshape(rows, side, width)
	grid = bicubic(side, columns, antialias).MatMul(grid).Reshape(1, rows*columns, width)
	return tenon.Concat(seq, positions.Slice(seq, 0, 1), grid)
}

// bicubic returns the matrix {to, from} of PyTorch's interpolate, whose kernel differs with antialiasing.
func bicubic(from, to int, antialias bool) tenon.Tensor {
	matrix := make([]float64, to*from)
	for i := range to {
		row := matrix[i*from:][:from]
		if antialias {
			first, weights := picture.Bicubic.Weights(from, to, i)
			copy(row[first:], weights)
			continue
		}
		centre := (float64(i)+0.5)*float64(from)/float64(to) - 0.5
		before := int(math.Floor(centre))
		for j := before - 1; j <= before+2; j++ {
			row[min(max(j, 0), from-1)] += picture.Cubic(math.Abs(float64(j)-centre), -0.75)
		}
	}
	return tenon.Wrap(matrix, to, from).Cast(tenon.F32)
}
