package vision

import (
	"cmp"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/nn"
)

// vit is the Vision Transformer. Its tags say where each weight is in a checkpoint.
type vit struct {
	Patches   nn.Conv      `safetensors:"embeddings.patch_embeddings.projection"`
	Class     tenon.Tensor `safetensors:"embeddings.cls_token"`
	Positions tenon.Tensor `safetensors:"embeddings.position_embeddings"`
	Blocks    []block      `safetensors:"encoder.layer"`
	Norm      nn.LayerNorm `safetensors:"layernorm"`
}

func (c imageConfig) vit() vit {
	return vit{
		Patches:   c.patchEmbedding(true),
		Class:     learntTokens(1, c.Width),
		Positions: learntTokens(1+c.patches(), c.Width),
		Blocks:    c.blocks(),
		Norm:      c.norm(),
	}
}

func newViT(from source) (network, error) {
	c := newImageConfig("gelu", 1e-12, 16)
	if err := cmp.Or(from.Config(&c), c.checkFor(from)); err != nil {
		return network{}, err
	}
	v := c.vit()
	err := from.fill(&v, from.kind.ViTName)
	return network{images: v.apply, width: c.Width, features: c.Width}, err
}

func (v *vit) embed(pixels tenon.Tensor) tenon.Tensor {
	x := embedPatches(v.Patches, pixels)
	return tenon.Concat(seq, forEachImage(v.Class, x), x).Add(v.Positions.Cast(tenon.F32))
}

func (v *vit) apply(pixels tenon.Tensor) (embeddings, features tenon.Tensor) {
	class := v.Norm.Apply(transform(v.Blocks, v.embed(pixels), true)).Index(seq, 0)
	return class, class
}
