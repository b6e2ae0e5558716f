package bert

import (
	"maps"
	"strings"

	"github.com/tenon-ml/tenon/models/internal/adapt"
)

// Nomic BERT's checkpoints have the names of its published code, and so may an adapter.
// Transformers has others for its modules, and keeps the queries, keys and values apart.
var nomicNames = [][2]string{
	{".attn.out_proj.", ".self_attn.o_proj."},
	{".mlp.fc11.", ".mlp.up_proj."}, {".mlp.fc12.", ".mlp.gate_proj."}, {".mlp.fc2.", ".mlp.down_proj."},
}

func withNomicNames(l adapt.Layout) adapt.Layout {
	parts := map[string]adapt.Module{}
	for name, m := range l.Modules {
		if layer, isFused := strings.CutSuffix(name, "attn.Wqkv.weight"); isFused {
			for i, part := range []string{"q_proj", "k_proj", "v_proj"} {
				parts[layer+"self_attn."+part+".weight"] = adapt.Module{Dense: m.Dense, In: m.In, Out: m.In, First: i * m.In}
			}
			m.Apart = true
			parts[name] = m
		}
	}
	maps.Copy(l.Modules, parts)
	own, original := l.Own, l.Original
	l.Own = func(name string) string {
		name = own(name)
		for _, pair := range nomicNames {
			name = strings.Replace(name, pair[1], pair[0], 1)
		}
		if strings.HasPrefix(name, "layers.") {
			return "encoder." + name
		}
		return name
	}
	l.Original = func(name string) string {
		for _, pair := range nomicNames {
			name = strings.Replace(name, pair[0], pair[1], 1)
		}
		return original(strings.TrimPrefix(name, "encoder."))
	}
	return l
}
