package picture

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/tenon-ml/tenon/models/internal/pretrained"
)

// largestInput bounds each side of what a config asks for.
const largestInput = 4096

// size is a config's size. Older files have one number, whose meaning depends on the processor.
type size struct{ Width, Height, Shortest, number int }

func (s *size) UnmarshalJSON(data []byte) error {
	if bytes.Equal(data, []byte("null")) {
		return nil
	}
	*s = size{}
	var pair []int
	var named map[string]int
	switch {
	case json.Unmarshal(data, &s.number) == nil:
	case json.Unmarshal(data, &pair) == nil && len(pair) == 2:
		s.Height, s.Width = pair[0], pair[1]
	case json.Unmarshal(data, &named) == nil:
		s.Width, s.Height, s.Shortest = named["width"], named["height"], named["shortest_edge"]
		for _, name := range slices.Sorted(maps.Keys(named)) {
			if named[name] != 0 && name != "width" && name != "height" && name != "shortest_edge" {
				return pretrained.Unsupported("size", name)
			}
		}
	default:
		return fmt.Errorf("%.40q is not a size", data)
	}
	return nil
}

// settled reads a bare number as a square, or else as the shortest edge.
func (s size) settled(square bool) size {
	switch {
	case s.number == 0:
		return s
	case square:
		return size{Width: s.number, Height: s.number}
	}
	return size{Shortest: s.number}
}

// channels is a number for each colour, or one for all.
type channels [3]float32

func (c *channels) UnmarshalJSON(data []byte) error {
	var values []float32
	if json.Unmarshal(data, &values) != nil {
		values = make([]float32, 1)
		if err := json.Unmarshal(data, &values[0]); err != nil {
			return err
		}
	}
	switch len(values) {
	case 0:
	case 1, 3:
		*c = channels{values[0], values[1%len(values)], values[2%len(values)]}
	default:
		return fmt.Errorf("a mean or deviation has %d numbers, not one for each of red, green and blue", len(values))
	}
	return nil
}

// config is preprocessor_config.json.
type config struct {
	Resize    bool     `json:"do_resize"`
	Size      size     `json:"size"`
	Square    bool     `json:"default_to_square"`
	Filter    Filter   `json:"resample"`
	Kept      float64  `json:"crop_pct"`
	Crop      bool     `json:"do_center_crop"`
	CropSize  size     `json:"crop_size"`
	Rescale   bool     `json:"do_rescale"`
	Factor    float64  `json:"rescale_factor"`
	Normalize bool     `json:"do_normalize"`
	Mean      channels `json:"image_mean"`
	Deviation channels `json:"image_std"`
}

var followedSteps = []string{"do_resize", "do_center_crop", "do_rescale", "do_normalize", "do_convert_rgb"}

// defaultsOf returns what one of transformers' processors assumes for the settings that are left out.
func defaultsOf(processor string) (config, error) {
	c := config{
		Resize: true, Size: size{Width: 224, Height: 224}, Square: true, Filter: Bicubic,
		Rescale: true, Factor: 1.0 / 255,
		Normalize: true, Mean: channels{0.5, 0.5, 0.5}, Deviation: channels{0.5, 0.5, 0.5},
	}
	switch processor {
	case "Siglip":
		c.Square = false
	case "ViT":
		c.Filter = Bilinear
	case "DeiT":
		c.Size, c.Crop, c.CropSize = size{number: 256}, true, size{number: 224}
	case "ConvNext":
		c.Size, c.Square, c.Kept = size{Shortest: 384}, false, 224.0/256
	case "CLIP", "Bit":
		c.Size, c.Square, c.Crop, c.CropSize = size{Shortest: 224}, false, true, size{number: 224}
		c.Mean, c.Deviation = channels{0.48145466, 0.4578275, 0.40821073}, channels{0.26862954, 0.26130258, 0.27577711}
	default:
		return c, pretrained.Unsupported("image_processor_type", processor)
	}
	return c, nil
}

var classEnding = regexp.MustCompile(`(ImageProcessor(Fast|Pil)?|FeatureExtractor)$`)

// NewPreprocessor follows the text of preprocessor_config.json. If that names no processor, it takes the usual one
// of the model, such as "ViT".
func NewPreprocessor(text []byte, usual string) (*Preprocessor, error) {
	var all map[string]any
	if err := json.Unmarshal(text, &all); err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(all)) {
		isStep := strings.HasPrefix(name, "do_") || name == "use_square_size"
		if isStep && all[name] == true && !slices.Contains(followedSteps, name) {
			return nil, pretrained.Unsupported("setting", name)
		}
	}
	class, _ := all["image_processor_type"].(string)
	oldClass, _ := all["feature_extractor_type"].(string)
	processor := classEnding.ReplaceAllString(cmp.Or(class, oldClass, usual), "")
	c, err := defaultsOf(processor)
	if err != nil {
		return nil, err
	}
	if err := json.Unmarshal(text, &c); err != nil {
		return nil, err
	}
	c.Size, c.CropSize = c.Size.settled(c.Square), c.CropSize.settled(true)
	if processor == "ConvNext" && c.Resize {
		if err := c.applyCropShare(); err != nil {
			return nil, err
		}
	}
	return c.preprocessor()
}

// applyCropShare spells out crop_pct, which only ConvNeXt's processor follows.
func (c *config) applyCropShare() error {
	const warpedFrom = 384 // this size and larger ones are not cropped
	side := c.Size.Shortest
	switch {
	case c.Crop:
		return pretrained.Unsupported("setting beside crop_pct", "do_center_crop")
	case side >= warpedFrom:
		c.Size = size{Width: side, Height: side}
	case c.Kept <= 0:
		return fmt.Errorf("crop_pct cannot be %v", c.Kept)
	default:
		c.Size = size{Shortest: int(float64(side) / c.Kept)}
		c.Crop, c.CropSize = true, size{Width: side, Height: side}
	}
	return nil
}

// NewTimmPreprocessor follows the pretrained_cfg of a model from timm.
func NewTimmPreprocessor(text []byte) (*Preprocessor, error) {
	t := struct {
		Size      [3]int   `json:"input_size"`
		Filter    string   `json:"interpolation"`
		Kept      float64  `json:"crop_pct"`
		Mode      string   `json:"crop_mode"`
		Mean      channels `json:"mean"`
		Deviation channels `json:"std"`
	}{[3]int{3, 224, 224}, "bicubic", 0.875, "center", channels{0.485, 0.456, 0.406}, channels{0.229, 0.224, 0.225}}
	if err := json.Unmarshal(text, &t); err != nil {
		return nil, err
	}
	filter, known := map[string]Filter{"bilinear": Bilinear, "bicubic": Bicubic, "lanczos": Lanczos}[t.Filter]
	switch {
	case !known:
		return nil, pretrained.Unsupported("interpolation", t.Filter)
	case t.Mode != "center":
		return nil, pretrained.Unsupported("crop_mode", t.Mode)
	case t.Size[1] != t.Size[2]:
		return nil, pretrained.Unsupported("input_size", fmt.Sprint(t.Size))
	case t.Kept <= 0 || t.Kept > 1:
		return nil, pretrained.Unsupported("crop_pct", fmt.Sprint(t.Kept))
	}
	side := t.Size[1]
	pre, err := config{
		Resize: true, Size: size{Shortest: int(float64(side) / t.Kept)}, Filter: filter,
		Crop: true, CropSize: size{Width: side, Height: side},
		Rescale: true, Factor: 1.0 / 255, Normalize: true, Mean: t.Mean, Deviation: t.Deviation,
	}.preprocessor()
	if err != nil {
		return nil, err
	}
	pre.timm = true
	return pre, nil
}

func (c config) preprocessor() (*Preprocessor, error) {
	pre, sizes := &Preprocessor{filter: c.Filter}, map[string]int{}
	switch {
	case c.Resize && c.Size.Shortest != 0:
		pre.resized, sizes["size.shortest_edge"] = c.Size, c.Size.Shortest
	case c.Resize:
		pre.resized, pre.Width, pre.Height = c.Size, c.Size.Width, c.Size.Height
		sizes["size.width"], sizes["size.height"] = pre.Width, pre.Height
	}
	if c.Crop {
		pre.Width, pre.Height = c.CropSize.Width, c.CropSize.Height
		sizes["crop_size.width"], sizes["crop_size.height"] = pre.Width, pre.Height
	}
	if !c.Rescale {
		c.Factor = 1
	}
	switch err := pretrained.CheckSizes(largestInput, sizes); {
	case err != nil:
		return nil, err
	case pre.Width == 0:
		return nil, fmt.Errorf("without do_center_crop, or do_resize to a height and a width, "+
			"each image would have a size of its own: %w", errors.ErrUnsupported)
	case c.Filter < Nearest || c.Filter > Bicubic:
		return nil, pretrained.Unsupported("resample", fmt.Sprint(int(c.Filter)))
	case c.Factor == 0 || c.Normalize && slices.Contains(c.Deviation[:], 0):
		return nil, errors.New("neither rescale_factor nor image_std can be 0")
	}
	for colour := range pre.values {
		for level := range pre.values[colour] {
			pre.values[colour][level] = c.normalized(colour, float32(level))
		}
	}
	return pre, nil
}

// normalized rounds as transformers does. The conversion keeps Go from fusing a product with the difference.
func (c config) normalized(colour int, level float32) float32 {
	if !c.Normalize {
		return level * float32(c.Factor)
	}
	inverse := float32(1 / c.Factor)
	return (level - float32(c.Mean[colour]*inverse)) / (c.Deviation[colour] * inverse)
}
