package web

import (
	"bytes"
	"encoding/json"
	"path"
	"reflect"
	"strings"

	"github.com/invopop/jsonschema"

	"github.com/trailgate/trailgate/internal/api"
	"github.com/trailgate/trailgate/internal/stats"
	"github.com/trailgate/trailgate/trail"
)

// object is a part of the OpenAPI description.
type object map[string]any

// describe returns that, from the table of endpoints and their types.
func (s *Server) describe() object {
	schemas, paths := object{}, map[string]object{}
	content := func(t reflect.Type) object { return object{"application/json": object{"schema": schemaOf(t, schemas)}} }
	for _, e := range s.endpoints() {
		operation := object{"summary": e.summary, "description": "It needs a token with access " + string(e.needs) + ".", "responses": object{
			"200":     object{"description": "Done.", "content": content(e.out)},
			"default": object{"description": "Not done. 401: no token. 403: not with this one. 404: no such group. 409: the file has changed. 422: the operation failed.", "content": content(reflect.TypeFor[api.Failure]())},
		}}
		if e.in != nil {
			operation["requestBody"] = object{"required": true, "content": content(e.in)}
		}
		if strings.Contains(e.path, "{name}") {
			operation["parameters"] = []object{{"name": "name", "in": "path", "required": true, "schema": object{"type": "string"}}}
		}
		if paths["/api"+e.path] == nil {
			paths["/api"+e.path] = object{}
		}
		paths["/api"+e.path][strings.ToLower(e.method)] = operation
	}
	return object{
		"openapi": "3.1.0", "info": object{"title": "Trailgate Manager", "version": "1"}, "paths": paths, "security": []object{{"token": []string{}}},
		"components": object{"schemas": schemas, "securitySchemes": object{"token": object{"type": "http", "scheme": "bearer"}}},
	}
}

// schemaOf adds the named types that t is made of to schemas.
func schemaOf(t reflect.Type, schemas object) json.RawMessage {
	reflector := jsonschema.Reflector{
		Anonymous: true, AllowAdditionalProperties: true, // a later release may have more to say
		Namer: func(t reflect.Type) string {
			if t.Kind() != reflect.Struct {
				return t.Name()
			}
			return path.Base(t.PkgPath()) + "." + t.Name()
		},
		Mapper: func(t reflect.Type) *jsonschema.Schema {
			switch t {
			case reflect.TypeFor[trail.CommitID]():
				return &jsonschema.Schema{Type: "string"}
			case reflect.TypeFor[stats.Conflicts]():
				return &jsonschema.Schema{Type: "object", AdditionalProperties: &jsonschema.Schema{Type: "integer"}}
			}
			return nil
		},
	}
	asJSON := func(s *jsonschema.Schema) json.RawMessage {
		text, _ := json.Marshal(s) // the library has made it
		return bytes.ReplaceAll(text, []byte("#/$defs/"), []byte("#/components/schemas/"))
	}
	schema := reflector.ReflectFromType(t)
	for name, part := range schema.Definitions {
		schemas[name] = asJSON(part)
	}
	schema.Version, schema.Definitions = "", nil
	return asJSON(schema)
}
