package v1alpha1

// AnnotationBilling on a NodeClaim holds, in JSON, the root disk and the addresses that its server is billed for, and
// what the server costs by the account's latest price list.
const AnnotationBilling = Group + "/billing"
