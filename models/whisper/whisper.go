// Package whisper turns speech into text with Whisper, in any of its sizes, English-only or distilled.
//
//	model, err := whisper.Load(ctx, "openai/whisper-base", whisper.Options{})
//	for segment, err := range model.TranscribeFile(ctx, "talk.mp3", whisper.TranscribeOptions{}) {
//		// Check err, then use segment.Text.
//	}
//
// The weights stay in their stored type, and the activations are F32.
package whisper

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/models/internal/decoding"
	"github.com/tenon-ml/tenon/models/internal/pretrained"
	"github.com/tenon-ml/tenon/models/lora"
	"github.com/tenon-ml/tenon/tokenizer"
)

// Options adjust [Load]. The zero value is ready to use.
type Options struct {
	// Quantize, if not 0, is the format to which the matrices are rounded as they load.
	Quantize tenon.BlockFormat

	// Adapter is a LoRA adapter for the model's linear layers.
	Adapter lora.Adapter

	// Progress, if not nil, receives a progress bar for each large download.
	Progress io.Writer

	// Compile holds the options of the model's compiled functions, such as [tenon.Threads].
	Compile []tenon.Option
}

// A Model is a Whisper with its tokenizer. It is safe for use by many goroutines at once.
type Model struct {
	frames    int // in a window
	positions int // the most tokens in one

	search    decoding.Config
	prompts   prompts
	tokenizer *tokenizer.Tokenizer

	spectrum *tenon.Func[spectrumInput, spectrum]
	encoder  *tenon.Func[spectrum, decoding.Memory]
	decoder  *decoding.Decoder
}

// Load reads a model from a folder or from the Hugging Face Hub. A model that needs anything this
// package lacks is refused, with an error that names what it is and matches [errors.ErrUnsupported].
func Load(ctx context.Context, name string, opts Options) (*Model, error) {
	folder, err := pretrained.Open(ctx, name, opts.Progress)
	if err != nil {
		return nil, err
	}
	c, err := readConfig(folder)
	if err != nil {
		return nil, err
	}
	m := &Model{frames: framesPerTime * c.SourcePositions, positions: c.TargetPositions}
	m.tokenizer, err = folder.Tokenizer(tokenizer.LoadOptions{})
	if err != nil {
		return nil, err
	}
	m.search, m.prompts, err = readPrompts(folder, c, m.tokenizer)
	if err != nil {
		return nil, err
	}
	n := newNetwork(c)
	if err := fill(folder, n, opts.Adapter); err != nil {
		return nil, err
	}
	err = pretrained.Quantize(ctx, n, opts.Quantize, "encoder.embed_positions.weight", "decoder.embed_positions.weight")
	if err != nil {
		return nil, err
	}
	// The spectrum spans eight orders of magnitude, and is cheap, so it is never rounded.
	exact := append(slices.Clone(opts.Compile), tenon.Precision(tenon.F32), tenon.OnDevice(tenon.DefaultDevice()))
	m.spectrum = tenon.Compile(newSpectrum(c.Mels), exact...)
	m.encoder = tenon.Compile(n.encode, opts.Compile...)
	m.decoder = decoding.New(n, c.Spec(), opts.Compile...)
	return m, nil
}

func fill(folder pretrained.Folder, n *network, adapter lora.Adapter) error {
	w, err := folder.Weights()
	if err != nil {
		return err
	}
	defer w.Close()
	ownName := func(name string) string { return strings.TrimPrefix(name, "model.") }
	return cmp.Or(w.Adapt(adapter), w.Rename(ownName), w.Fill(n), w.CheckAdapted())
}

// config is config.json.
type config struct {
	decoding.BlockConfig
	Mels            int `json:"num_mel_bins"`
	SourcePositions int `json:"max_source_positions"`
	TargetPositions int `json:"max_target_positions"`
}

// These bound the memory that a config can ask for before its weights are seen.
const mostMels, mostPositions = 1024, 1 << 15

func readConfig(folder pretrained.Folder) (config, error) {
	c := config{Mels: 80, SourcePositions: 1500, TargetPositions: 448, BlockConfig: decoding.BlockConfig{
		Vocab: 51865, Width: 384, Activation: "gelu", Tied: true, NormFirst: true,
		EncoderLayers: 4, EncoderHeads: 6, EncoderWide: 1536,
		DecoderLayers: 4, DecoderHeads: 6, DecoderWide: 1536,
	}}
	kind, err := folder.KindFor("whisper")
	if err := cmp.Or(err, folder.Config(&c)); err != nil {
		return c, err
	}
	if !slices.Contains([]string{"", "WhisperForConditionalGeneration", "WhisperModel"}, kind.Class) {
		return c, fmt.Errorf("config.json: %w", pretrained.Unsupported("architecture", kind.Class))
	}
	return c, cmp.Or(
		c.Check(),
		pretrained.CheckSizes(mostMels, map[string]int{"num_mel_bins": c.Mels}),
		pretrained.CheckSizes(mostPositions, map[string]int{
			"max_source_positions": c.SourcePositions, "max_target_positions": c.TargetPositions,
		}),
		checkPreprocessor(folder, c))
}

// checkPreprocessor refuses features other than those of spectrum.go.
func checkPreprocessor(folder pretrained.Folder, c config) error {
	const file = "preprocessor_config.json"
	var settings map[string]any
	if err := folder.OptionalJSON(file, &settings); err != nil {
		return err
	}
	seconds := float64(c.SourcePositions*framesPerTime*hop) / SampleRate
	for _, followed := range []struct {
		name  string
		value any
	}{
		{"sampling_rate", float64(SampleRate)}, {"hop_length", float64(hop)}, {"n_fft", float64(frameLength)},
		{"feature_size", float64(c.Mels)}, {"chunk_length", seconds},
		{"padding_value", 0.0}, {"padding_side", "right"}, {"dither", 0.0}, {"do_normalize", false},
	} {
		if value := settings[followed.name]; value != nil && value != followed.value {
			return fmt.Errorf("%s: %w: it must be %v", file, pretrained.Unsupported("setting", followed.name), followed.value)
		}
	}
	return nil
}
