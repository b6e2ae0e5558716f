package tenon_test

import "github.com/tenon-ml/tenon"

func init() { packageFunctions["NewMesh"] = tenon.NewMesh }
