package decoder

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tenon-ml/tenon/models/internal/adapt"
)

// otherSenses are the parts of a multimodal model that are not for text.
var otherSenses = []string{
	"vision_tower", "visual", "multi_modal_projector", "audio_tower", "embed_vision", "embed_audio",
}

// Layout implements [adapt.Adaptable].
func (n *Network) Layout() adapt.Layout {
	c := n.Body.config
	n.Head = n.Head.TiedTo(n.Body.Words) // an adapter changes either without the other
	l := adapt.Of(n)
	l.Task, l.Original = "CAUSAL_LM", c.originalName
	l.Own = func(name string) string { return ownName(name, c.moduleRenames) }
	l.Unused = func(name string) bool {
		return slices.ContainsFunc(strings.Split(name, "."), func(s string) bool { return slices.Contains(otherSenses, s) })
	}
	for name, m := range l.Modules {
		if m.Dense != nil && m.Dense.Weight.Shape().Name(0) == expert { // a router
			m.Apart = true
			l.Modules[name] = m
		}
	}
	if !c.gguf {
		return l
	}
	for i, b := range n.Body.Blocks {
		switch m := mixerOf(b).(type) {
		case *attention:
			m.rearrange(l, fmt.Sprintf("model.layers.%d.self_attn.", i), c)
		case *deltaNet:
			m.rearrange(l, fmt.Sprintf("model.layers.%d.linear_attn.", i))
		}
	}
	if c.normOffset != 0 { // which the converter has added
		l.Fix(func(name string) bool { return strings.HasSuffix(name, "norm.weight") })
	}
	return l
}

// originalName undoes the renaming of a checkpoint's tensors.
func (c *Config) originalName(name string) string {
	for pair := range slices.Chunk(c.moduleRenames, 2) {
		name = strings.Replace(name, "."+pair[1]+".", "."+pair[0]+".", 1)
	}
	if rest, found := strings.CutPrefix(name, "model."); found && c.multimodal {
		return "model.language_model." + rest
	}
	return name
}

func mixerOf(b block) mixer {
	switch b := b.(type) {
	case *llamaBlock:
		return b.Mixer
	case *gemmaBlock:
		return b.Attention
	case *gemma4Block:
		return b.Attention
	}
	return nil
}

// A part is one of the modules that a GGUF file has fused.
type part struct {
	name string
	rows int
}

// split replaces a fused module by its parts, if the layout has it.
func split(l adapt.Layout, prefix, fused string, parts ...part) {
	m, found := l.Modules[prefix+fused+".weight"]
	if !found {
		return
	}
	delete(l.Modules, prefix+fused+".weight")
	l.Fix(func(name string) bool { return strings.HasPrefix(name, prefix+fused+".") })
	for _, p := range parts {
		m.Out = p.rows
		l.Modules[prefix+p.name+".weight"] = m
		m.First += p.rows
	}
}

// reorder says where the rows of a module come from.
func reorder(l adapt.Layout, module string, source func(row int) int) {
	m := l.Modules[module+".weight"]
	m.Rows = order(m.Out, source)
	l.Modules[module+".weight"] = m
	l.Fix(func(name string) bool { return strings.HasPrefix(name, module+".") })
}

func order(count int, source func(i int) int) []int32 {
	indices := make([]int32, count)
	for i := range indices {
		indices[i] = int32(source(i))
	}
	return indices
}

// rearrange follows llama.cpp's converter, which may fuse the projections, and interleave the halves of each head.
func (a *attention) rearrange(l adapt.Layout, prefix string, c *Config) {
	width := a.layer.headWidth
	if groups := a.layer.groups * width; a.Fused.Weight != absent && !c.fusesProjections {
		heads := a.Fused.Weight.Size(0) - 2*groups
		split(l, prefix, "qkv_proj", part{"q_proj", heads}, part{"k_proj", groups}, part{"v_proj", groups})
	}
	if c.rope.interleaved {
		source := func(row int) int { return row/width*width + row%2*(width/2) + row%width/2 }
		reorder(l, prefix+"q_proj", source)
		reorder(l, prefix+"k_proj", source)
	}
}

// rearrange follows llama.cpp's converter, which deals out the heads of values: see [deltaNet.unitHeads].
func (n *deltaNet) rearrange(l adapt.Layout, prefix string) {
	c := n.config
	values := c.ValueHeads * c.ValueWidth
	split(l, prefix, "in_proj_qkv_z", part{"in_proj_qkv", c.channels()}, part{"in_proj_z", values})
	split(l, prefix, "in_proj_b_a", part{"in_proj_b", c.ValueHeads}, part{"in_proj_a", c.ValueHeads})
	ofHead := func(i int) int { return i%c.KeyHeads*(c.ValueHeads/c.KeyHeads) + i/c.KeyHeads }
	ofValue := func(i int) int { return ofHead(i/c.ValueWidth)*c.ValueWidth + i%c.ValueWidth }
	reorder(l, prefix+"in_proj_b", ofHead)
	reorder(l, prefix+"in_proj_a", ofHead)
	reorder(l, prefix+"in_proj_z", ofValue)
	reorder(l, prefix+"in_proj_qkv", func(row int) int {
		if first := c.channels() - values; row >= first {
			return first + ofValue(row-first)
		}
		return row
	})
	mix := l.Modules[prefix+"out_proj.weight"]
	mix.Columns = order(values, ofValue)
	l.Modules[prefix+"out_proj.weight"] = mix
	l.Fix(func(name string) bool { return strings.HasPrefix(name, prefix) })
}
