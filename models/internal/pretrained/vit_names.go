package pretrained

import "strings"

// vitNames turns the names in ViT's and DINOv2's blocks into CLIP's. Checkpoints have the first set, and
// transformers' modules, and so adapters, the second.
var vitNames = strings.NewReplacer(
	"attention.attention.query", "self_attn.q_proj", "attention.attention.key", "self_attn.k_proj",
	"attention.attention.value", "self_attn.v_proj", "attention.output.dense", "self_attn.out_proj",
	"intermediate.dense", "mlp.fc1", "output.dense", "mlp.fc2",
	"weights_in", "fc1", "weights_out", "fc2",
	".layernorm_before", ".layer_norm1", ".layernorm_after", ".layer_norm2",
	".norm1", ".layer_norm1", ".norm2", ".layer_norm2",

	"attention.q_proj", "self_attn.q_proj", "attention.k_proj", "self_attn.k_proj",
	"attention.v_proj", "self_attn.v_proj", "attention.o_proj", "self_attn.out_proj", "layers.", "encoder.layer.",
)

// IsViT reports whether the model is a ViT or a DINOv2.
func (k Kind) IsViT() bool { return k.Type == "vit" || strings.HasPrefix(k.Type, "dinov2") }

// ViTName renames a tensor of such a model, which has the model's type before it if there is a classifier.
func (k Kind) ViTName(name string) string {
	return vitNames.Replace(strings.TrimPrefix(name, k.Type+"."))
}
