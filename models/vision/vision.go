// Package vision classifies and embeds images with ViT, DINOv2, ResNet, CLIP and SigLIP.
//
//	model, err := vision.Load(ctx, "google/vit-base-patch16-224", vision.Options{})
//	labels, err := model.Classify(ctx, vision.Files("cat.jpg", "dog.png"), 5)
//
// Images are decoded and prepared as transformers does it. The weights stay in their stored type,
// and the activations are F32.
package vision

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/models/bert"
	"github.com/tenon-ml/tenon/models/internal/layer"
	"github.com/tenon-ml/tenon/models/internal/picture"
	"github.com/tenon-ml/tenon/models/internal/pretrained"
	"github.com/tenon-ml/tenon/models/lora"
)

// A Model is a network with its preprocessing. Make one with [Load]. It is safe for use by many goroutines at once.
type Model struct {
	kind         pretrained.Kind
	preprocessor *picture.Preprocessor
	run          *tenon.Func[tenon.Tensor, outputs]
	width        int
	text         *textEncoder // nil without a text side
	classes      *classes     // nil without a classifier or candidate labels
}

// Options adjust [Load]. The zero value is ready to use.
type Options struct {
	// LongTexts, if it is [bert.Truncate], cuts a text that is too long for CLIP or SigLIP.
	// Otherwise such a text is a [*bert.TooLongError]: these models do not average windows.
	LongTexts bert.LongTexts

	// Adapter is a LoRA adapter for the model's linear layers. For ViT and DINOv2 it may bring a classifier.
	Adapter lora.Adapter

	// Progress, if not nil, receives a progress bar for each large download.
	Progress io.Writer

	// Compile holds the options of the model's compiled functions, such as [tenon.OnDevice].
	Compile []tenon.Option
}

// A network is what an architecture builds from a folder.
type network struct {
	// images takes pixels {batch, 3, height, width} to embeddings, and to what a classifier would read.
	images func(pixels tenon.Tensor) (embeddings, features tenon.Tensor)

	width, features int       // the lengths of those two
	text            *textSide // or nil
}

type outputs struct{ Embeddings, Logits tenon.Tensor }

// A source is what an architecture is built from.
type source struct {
	pretrained.Folder
	kind          pretrained.Kind
	weights       *pretrained.Weights
	height, width int // of the pixels
}

// architectures has each model_type's usual image processor, and its builder.
var architectures = map[string]struct {
	processor string
	build     func(source) (network, error)
}{
	"vit":                   {"ViT", newViT},
	"dinov2":                {"Bit", newDINOv2},
	"dinov2_with_registers": {"Bit", newDINOv2},
	"resnet":                {"ConvNext", newResNet},
	"clip":                  {"CLIP", newCLIP},
	"clip_vision_model":     {"CLIP", newCLIP},
	"siglip":                {"Siglip", newSigLIP},
	"siglip_vision_model":   {"Siglip", newSigLIP},
	pretrained.Timm:         {"", newTimmResNet},
}

// Load reads a model from a folder or from the Hugging Face Hub. A model that needs anything this
// package lacks is refused, with an error that names what it is and matches [errors.ErrUnsupported].
func Load(ctx context.Context, name string, opts Options) (*Model, error) {
	folder, err := pretrained.Open(ctx, name, opts.Progress)
	if err != nil {
		return nil, err
	}
	kind, err := folder.KindFor("vision")
	if err != nil {
		return nil, err
	}
	kind = kind.With(opts.Adapter)
	m := &Model{kind: kind}
	m.preprocessor, err = readPreprocessor(folder, kind)
	if err != nil {
		return nil, err
	}
	weights, err := folder.Weights()
	if err != nil {
		return nil, err
	}
	defer weights.Close()
	if err := weights.Adapt(opts.Adapter); err != nil {
		return nil, err
	}
	from := source{folder, kind, weights, m.preprocessor.Height, m.preprocessor.Width}
	n, err := architectures[kind.Type].build(from)
	if err != nil {
		return nil, err
	}
	for _, name := range []string{"classifier.weight", "classifier.bias"} {
		if t, found := opts.Adapter.Weights[name]; found {
			weights.Provide(name, t)
		}
	}
	var head layer.Dense
	if weights.Has("classifier.weight") {
		head, m.classes, err = readClassifier(from, n.features)
	} else if n.text != nil {
		m.text, err = newTextEncoder(from, *n.text, opts)
	}
	if err := cmp.Or(err, weights.CheckAdapted("pooler.")); err != nil {
		return nil, err
	}
	m.width, m.run = n.width, tenon.Compile(withHead(n, head), opts.Compile...)
	return m, nil
}

func withHead(n network, head layer.Dense) func(tenon.Tensor) outputs {
	return func(pixels tenon.Tensor) outputs {
		embeddings, features := n.images(pixels)
		if !present(head.Weight) {
			return outputs{Embeddings: embeddings}
		}
		return outputs{embeddings, head.Apply(features)}
	}
}

func readPreprocessor(folder pretrained.Folder, kind pretrained.Kind) (*picture.Preprocessor, error) {
	var nested struct {
		Timm      json.RawMessage `json:"pretrained_cfg"`
		Processor json.RawMessage `json:"image_processor"`
	}
	if kind.Type == pretrained.Timm {
		if err := folder.Config(&nested); err != nil {
			return nil, err
		}
		pre, err := picture.NewTimmPreprocessor(nested.Timm)
		return pre, inFile("config.json: pretrained_cfg", err)
	}
	// Since version 5, transformers saves a model's processors in one file.
	file := "processor_config.json"
	err := folder.OptionalJSON(file, &nested)
	if err == nil && nested.Processor == nil {
		file = "preprocessor_config.json"
		err = folder.JSON(file, &nested.Processor)
	}
	if err != nil {
		return nil, err
	}
	pre, err := picture.NewPreprocessor(nested.Processor, architectures[kind.Type].processor)
	return pre, inFile(file, err)
}

func inFile(name string, err error) error {
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}

// fill renames the stored tensors, and reads a network's.
func (s source) fill(tree any, rename func(string) string) error {
	if err := s.weights.Rename(rename); err != nil {
		return err
	}
	return s.weights.Fill(tree)
}

// Embed returns a vector of [Model.Width] numbers for each image, not normalised: the last state of the class token
// for ViT and DINOv2, the pooled features for ResNet, and transformers' get_image_features for CLIP and SigLIP.
//
// If an image cannot be read, it returns the vectors of those before it, and an [*ImageError].
func (m *Model) Embed(ctx context.Context, images []Image) ([][]float32, error) {
	vectors := make([][]float32, 0, len(images))
	err := m.each(ctx, images, func(embedding, _ []float32) { vectors = append(vectors, embedding) })
	return vectors, err
}

// Width returns the length of the model's vectors.
func (m *Model) Width() int { return m.width }

// ReadsText reports whether the model has a text side, as CLIP and SigLIP do.
func (m *Model) ReadsText() bool { return m.text != nil }
