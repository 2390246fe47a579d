// Prints each call as the library would have signed it, then whether it trusts each notice.
const { AlipaySdk } = require("alipay-sdk");

const { privateKey, alipayPublicKey, signed, notices } = JSON.parse(process.argv[2]);
const sdk = new AlipaySdk({ appId: signed[0].app_id, keyType: "PKCS8", privateKey, alipayPublicKey });

for (const { method, timestamp, notify_url, biz_content } of signed) {
  console.log(
    sdk.sdkExecute(method, { timestamp, ...(notify_url && { notify_url }), bizContent: JSON.parse(biz_content) }),
  );
}
for (const notice of notices) {
  console.log(String(sdk.checkNotifySignV2(Object.fromEntries(new URLSearchParams(notice)))));
}
