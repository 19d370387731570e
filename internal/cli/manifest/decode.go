package manifest

import (
	"encoding/json"
	"errors"
	"reflect"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"
	strictjson "sigs.k8s.io/json"

	"github.com/bootstream/bootstream/internal/validation"
)

// Decode fills a typed value from the JSON value found at path, as strictly as
// the API server does, and returns the paths of the fields that the type lacks.
func Decode(value any, path *field.Path, into any) (unknown []string, decodeErr *field.Error) {
	data, err := json.Marshal(value)
	if err != nil {
		return nil, newInvalidError(path, "holds an infinite or undefined number: put it in quotes")
	}
	strictErrs, err := strictjson.UnmarshalStrict(data, into, strictjson.DisallowUnknownFields)
	if err != nil {
		return nil, describeDecodeError(err, path)
	}
	for _, strictErr := range strictErrs {
		if fieldErr, ok := errors.AsType[strictjson.FieldError](strictErr); ok {
			unknown = append(unknown, path.Child(fieldErr.FieldPath()).String())
		}
	}
	return unknown, nil
}

// describeDecodeError describes a decoding error in terms of YAML types instead of Go types, and omits values.
func describeDecodeError(err error, path *field.Path) *field.Error {
	mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err)
	switch {
	case ok && mismatch.Field != "":
		return newInvalidError(path.Child(mismatch.Field), "must be "+describeType(mismatch.Type))
	case ok:
		return newInvalidError(path, "must be "+describeType(mismatch.Type))
	case strings.Contains(err.Error(), "bootstrap token"):
		return newInvalidError(path.Child("initConfiguration", "bootstrapTokens"), validation.MalformedToken)
	default:
		return newInvalidError(path, err.Error())
	}
}

func describeType(goType reflect.Type) string {
	switch goType.Kind() {
	case reflect.String:
		return "a string: put it in quotes"
	case reflect.Bool:
		return "true or false"
	case reflect.Slice:
		return "a list"
	case reflect.Map, reflect.Struct:
		return "a mapping"
	default:
		return "a whole number"
	}
}

func newInvalidError(path *field.Path, detail string) *field.Error {
	return field.Invalid(path, field.OmitValueType{}, detail)
}
