package identity

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/rsa"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/go-jose/go-jose/v4"
)

const (
	maxJWKSBytes           = 256 << 10
	minRSABits, maxRSABits = 2048, 4096 // go-jose parses none larger
	// maxCandidates bounds the signature checks for a token that does not name its key.
	maxCandidates = 8
)

var (
	rsaAlgorithms = []jose.SignatureAlgorithm{jose.RS256, jose.RS384, jose.RS512, jose.PS256, jose.PS384, jose.PS512}
	algorithms    = slices.Concat(rsaAlgorithms, []jose.SignatureAlgorithm{jose.ES256, jose.ES384, jose.ES512, jose.EdDSA})
)

// No error quotes the key set, which may be a secret that was pasted by mistake, or a page from a private server.
var (
	errNotJWKS     = errors.New(`not a JSON Web Key Set: want {"keys": [...]}`)
	errJWKSTooBig  = fmt.Errorf("the key set is larger than %d KiB", maxJWKSBytes>>10)
	errNoUsableKey = errors.New("no usable public signing key")
	errSecretKey   = errors.New("is a private or symmetric key; give public keys only")
	errBadKey      = fmt.Errorf("is malformed, or not an EC key, an Ed25519 key or an RSA key of up to %d bits", maxRSABits)
	errNotSigning  = errors.New("is not for verifying signatures")
	errWrongAlg    = errors.New("has an alg that is not supported for its type")
	errRSASize     = fmt.Errorf("must have %d to %d bits", minRSABits, maxRSABits)
)

// CheckJWKS reports why a key set cannot be given in [Config.JWKS]: it does
// not parse, has no usable public signing key, or has a private or symmetric key.
func CheckJWKS(json string) error {
	_, err := parseInlineKeys(json)
	return err
}

// publicKey is a key that tokens may be signed with.
type publicKey struct {
	id         string
	material   crypto.PublicKey
	algorithms []jose.SignatureAlgorithm
	// cost estimates the CPU of one check. A measured time would count the waits of a busy process too.
	cost time.Duration
	// fingerprint changes with anything that decides which tokens the key verifies.
	fingerprint fingerprint
}

type fingerprint [sha256.Size]byte

// keySet is immutable.
type keySet []*publicKey

func (s keySet) has(f fingerprint) bool {
	return slices.ContainsFunc(s, func(key *publicKey) bool { return key.fingerprint == f })
}

// candidates returns the keys that may have signed a token. A missing id, on either side, rules nothing out.
func (s keySet) candidates(id string, algorithm jose.SignatureAlgorithm) []*publicKey {
	var found []*publicKey
	for _, key := range s {
		if (id == "" || key.id == "" || key.id == id) && slices.Contains(key.algorithms, algorithm) {
			found = append(found, key)
		}
	}
	return found[:min(len(found), maxCandidates)]
}

// parseInlineKeys is stricter than parseKeys, because the author of a policy can take a secret out of it.
func parseInlineKeys(jwks string) (keySet, error) {
	keys, skipped, err := parseKeys([]byte(jwks))
	for _, reason := range skipped {
		if errors.Is(reason, errSecretKey) {
			return nil, reason
		}
	}
	return keys, err
}

// parseKeys skips the keys that it cannot use, since issuers publish keys for other purposes too.
func parseKeys(jwks []byte) (keys keySet, skipped []error, err error) {
	if len(jwks) > maxJWKSBytes {
		return nil, nil, errJWKSTooBig
	}
	var set struct{ Keys []json.RawMessage }
	if json.Unmarshal(jwks, &set) != nil || set.Keys == nil {
		return nil, nil, errNotJWKS
	}
	for i, jwk := range set.Keys {
		if key, err := parseKey(jwk); err != nil {
			skipped = append(skipped, fmt.Errorf("keys[%d] %w", i, err))
		} else {
			keys = append(keys, key)
		}
	}
	switch {
	case len(keys) > 0:
		return keys, skipped, nil
	case len(skipped) > 0:
		return nil, skipped, fmt.Errorf("%w: %w", errNoUsableKey, skipped[0])
	default:
		return nil, nil, errNoUsableKey
	}
}

func parseKey(text []byte) (*publicKey, error) {
	if err := checkPurpose(text); err != nil {
		return nil, err
	}
	var jwk jose.JSONWebKey
	if jwk.UnmarshalJSON(text) != nil || !jwk.Valid() {
		return nil, errBadKey
	}
	suited, cost, err := traitsOf(jwk.Key)
	if err != nil {
		return nil, err
	}
	if only := jose.SignatureAlgorithm(jwk.Algorithm); only != "" {
		if !slices.Contains(suited, only) {
			return nil, errWrongAlg
		}
		suited = []jose.SignatureAlgorithm{only}
	}
	thumbprint, err := jwk.Thumbprint(crypto.SHA256)
	if err != nil {
		return nil, errBadKey
	}
	return &publicKey{
		id: jwk.KeyID, material: jwk.Key, algorithms: suited, cost: cost,
		fingerprint: sha256.Sum256(fmt.Appendf(thumbprint, "%q%q", jwk.KeyID, jwk.Algorithm)),
	}, nil
}

// checkPurpose reads the members itself, so that it finds a secret even in a key that is malformed or of an unknown type.
func checkPurpose(text []byte) error {
	var jwk struct {
		D, K, Priv json.RawMessage
		Use        string
		Operations []string `json:"key_ops"`
	}
	err := json.Unmarshal(text, &jwk)
	switch {
	case jwk.D != nil || jwk.K != nil || jwk.Priv != nil:
		return errSecretKey
	case err != nil:
		return errBadKey
	case jwk.Use != "" && jwk.Use != "sig", jwk.Operations != nil && !slices.Contains(jwk.Operations, "verify"):
		return errNotSigning
	}
	return nil
}

// traitsOf returns the algorithms that suit a key, and a generous estimate of the CPU of one check.
func traitsOf(material crypto.PublicKey) ([]jose.SignatureAlgorithm, time.Duration, error) {
	switch key := material.(type) {
	case *rsa.PublicKey:
		bits := key.N.BitLen()
		if bits < minRSABits || bits > maxRSABits {
			return nil, 0, errRSASize
		}
		return rsaAlgorithms, time.Duration(bits*bits>>20) * 30 * time.Microsecond, nil
	case *ecdsa.PublicKey:
		switch key.Params().BitSize {
		case 256:
			return []jose.SignatureAlgorithm{jose.ES256}, 120 * time.Microsecond, nil
		case 384:
			return []jose.SignatureAlgorithm{jose.ES384}, 1200 * time.Microsecond, nil
		case 521:
			return []jose.SignatureAlgorithm{jose.ES512}, 3500 * time.Microsecond, nil
		}
	case ed25519.PublicKey:
		return []jose.SignatureAlgorithm{jose.EdDSA}, 100 * time.Microsecond, nil
	}
	return nil, 0, errBadKey
}
