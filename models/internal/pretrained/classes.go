package pretrained

import (
	"cmp"
	"fmt"
	"strconv"

	"github.com/tenon-ml/tenon"
)

// Classes is the part of config.json that describes the head of a model that labels text.
type Classes struct {
	LabelNames map[int]any `json:"id2label"` // texts, or in some files numbers
	Labels     int         `json:"num_labels"`
	Problem    string      `json:"problem_type"`
}

// CountLabels sets Labels as transformers does. It comes before the other methods.
func (c *Classes) CountLabels() { c.Labels = cmp.Or(len(c.LabelNames), c.Labels, 2) }

// Names returns the name of each of the head's outputs.
func (c *Classes) Names() ([]string, error) {
	names := make([]string, c.Labels)
	for i := range names {
		name, listed := c.LabelNames[i]
		switch {
		case len(c.LabelNames) == 0:
			name = "LABEL_" + strconv.Itoa(i)
		case !listed:
			return nil, fmt.Errorf("config.json: id2label has no label %d", i)
		}
		names[i] = fmt.Sprint(name)
	}
	return names, nil
}

// Scores is what transformers' pipeline applies to a text's logits.
func (c *Classes) Scores(logits tenon.Tensor, class tenon.Axis) tenon.Tensor {
	switch {
	case c.Problem == "regression":
		return logits
	case c.Problem == "multi_label_classification" || c.Labels == 1:
		return logits.Sigmoid()
	}
	return logits.Softmax(class)
}
