// Package crds embeds the CustomResourceDefinitions that this build works with.
package crds

import (
	"embed"
	"io/fs"

	"github.com/awslabs/operatorpkg/object"
	"github.com/samber/lo"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
)

//go:embed *.yaml
var files embed.FS

// All returns fresh copies of our CRD and core's. The files are part of the build, so a fault in one is a panic.
func All() []*apiextensionsv1.CustomResourceDefinition {
	return lo.Map(lo.Must(files.ReadDir(".")), func(entry fs.DirEntry, _ int) *apiextensionsv1.CustomResourceDefinition {
		return object.Unmarshal[apiextensionsv1.CustomResourceDefinition](lo.Must(files.ReadFile(entry.Name())))
	})
}
