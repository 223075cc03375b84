package compat_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/compat"
)

var _ = Describe("The CRDs", func() {
	It("accept all that the release's did", func() {
		Expect(snapshot.Narrowed(compat.CRDsFile, lo.Must(compat.CRDSchema(checkout)))).To(BeEmpty())
	})

	It("would fail the check without a released field", func() {
		const field = "UpCloudNodeClass/v1alpha1.spec.network.interfaces[].type"
		Expect(snapshot.Narrowed(compat.CRDsFile, lo.OmitByKeys(lo.Must(compat.CRDSchema(checkout)), []string{field}))).To(ContainElement(field + ": removed"))
	})
})

var _ = Describe("Comparing schemas", func() {
	compare := func(before, after string) []string {
		return lo.Must(compat.ParseSchema("x", []byte(before))).BrokenBy(lo.Must(compat.ParseSchema("x", []byte(after))))
	}

	DescribeTable("reports", func(before, after, finding string) {
		Expect(compare(before, after)).To(ConsistOf(HavePrefix(finding)))
	},
		Entry("a removed field", "properties: {a: {}, b: {}}", "properties: {a: {}}", "x.b: removed"),
		Entry("a field removed from a list's items", "items: {properties: {a: {}}}", "items: {}", "x[].a: removed"),
		Entry("another type", "type: integer", "type: string", "x: type changed"),
		Entry("fewer types", "type: [integer, string]", "type: string", "x: type changed"),
		Entry("another type of a map's values", "additionalProperties: {type: string}", "additionalProperties: {type: integer}", "x{}: type changed"),
		Entry("a change behind a reference", "{items: {$ref: '#/definitions/d'}, definitions: {d: {type: string}}}",
			"{items: {$ref: '#/definitions/d'}, definitions: {d: {type: boolean}}}", "x[]: type changed"),
		Entry("a field that became required", "properties: {a: {}}", "{properties: {a: {}}, required: [a]}", "x.a: required changed"),
		Entry("a new required field", "type: object", "{type: object, properties: {a: {}}, required: [a]}", "x.a: new and required"),
		Entry("a narrower enum", "enum: [a, b]", "enum: [a, c]", "x: enum changed"),
		Entry("a new enum", "type: string", "{type: string, enum: [a]}", "x: enum changed"),
		Entry("a higher minimum", "minimum: 10", "minimum: 11", "x: minimum changed"),
		Entry("a lower maximum", "maxItems: 10", "maxItems: 9", "x: maxItems changed"),
		Entry("a new bound", "type: string", "{type: string, maxLength: 9}", "x: maxLength changed"),
		Entry("another pattern", "pattern: a+", "pattern: a", "x: pattern changed"),
		Entry("another default", "default: 1", "default: 2", "x: default changed"),
		Entry("a lost default", "default: 1", "{}", "x: default changed"),
		Entry("a list that merges in another way", "x-kubernetes-list-type: set", "{}", "x: x-kubernetes-list-type changed"),
		Entry("an object that was closed", "type: object", "{type: object, additionalProperties: false}", "x: additionalProperties changed"),
		Entry("a new rule on a released field", "properties: {a: {}}",
			"{properties: {a: {}, b: {}}, x-kubernetes-validations: [{rule: self.a > 1}]}", "x: new rule"),
	)

	DescribeTable("allows", func(before, after string) {
		Expect(compare(before, after)).To(BeEmpty())
	},
		Entry("a new field", "properties: {a: {}}", "properties: {a: {}, b: {minimum: 1, default: 1}}"),
		Entry("a required field in a new object", "{}", "properties: {a: {properties: {b: {}}, required: [b]}}"),
		Entry("a rule on a new field", "properties: {a: {}}",
			"{properties: {a: {}, b: {}}, x-kubernetes-validations: [{rule: '!has(self.b) || self.a <= self.b'}]}"),
		Entry("a wider enum", "enum: [a]", "enum: [b, a]"),
		Entry("wider bounds", "{minimum: 2, maximum: 9}", "{minimum: 1, maximum: 10}"),
		Entry("fewer restrictions", "{properties: {a: {pattern: a, maxLength: 1}}, required: [a], x-kubernetes-validations: [{rule: has(self.a)}]}", "properties: {a: {}}"),
		Entry("other wording", "{description: a, x-kubernetes-validations: [{rule: self > 1, message: a}]}",
			"{description: b, x-kubernetes-validations: [{rule: self > 1, message: b}]}"),
	)
})
