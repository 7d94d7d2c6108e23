package identity

import "reflect"

// FromEnvoy returns the claims that Envoy's jwt_authn has verified for the config's issuer and audiences.
// payloads is that filter's dynamic metadata. The result is nil if no payload matches, or if several that differ do.
//
// Signature and times are Envoy's to check. It sends numbers as float64, so an integer above 2^53 has lost digits.
func FromEnvoy(config Config, payloads map[string]any) *Claims {
	var found map[string]any
	for _, entry := range payloads {
		payload, _ := entry.(map[string]any)
		issuer, ok := payload["iss"].(string)
		if !ok || !config.accepts(issuer, audiencesOf(payload)) {
			continue
		}
		if found != nil && !reflect.DeepEqual(found, payload) {
			return nil
		}
		found = payload
	}
	if found == nil {
		return nil
	}
	return newClaims(found)
}

func audiencesOf(payload map[string]any) (audiences []string) {
	items, isList := payload["aud"].([]any)
	if !isList {
		items = []any{payload["aud"]}
	}
	for _, item := range items {
		if audience, ok := item.(string); ok {
			audiences = append(audiences, audience)
		}
	}
	return audiences
}
