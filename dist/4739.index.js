export const id=4739,ids=[4739],modules={3567:((e,t,n)=>{n.d(t,{N:()=>r,l:()=>i});function r(e){return e}let i=e=>(e.GITHUB_TOKEN||e.GH_TOKEN)?.trim()||null}),14739:((e,t,n)=>{n.r(t),n.d(t,{command:()=>A});var r=n(54903),i=n(8377),a=n(73024),o=n(76760),s=n.n(o),c=n(12540),l=n(56781),u=n(95691),d=n(94549),f=n(17495),p=n(42495),m=n(70017),h=n(66518),g=n(38815);function _(e,t){let{keyVariables:n,isKeyOptional:i}=r.xq[e];return t(`secret`,n[0],i?`only if the server requires a key`:`the API key`)}let v=(e,t)=>n=>({inputs:{"base-url":n(`variable`,t,`the server's URL, which the runner must be able to reach`),"api-key":_(e,n)}}),y={azure:e=>({inputs:{"base-url":e(`variable`,`AZURE_OPENAI_ENDPOINT`,`such as https://RESOURCE.openai.azure.com`),"api-key":_(`azure`,e)}}),bedrock:e=>({loginStep:{uses:`aws-actions/configure-aws-credentials@v5`,with:{"role-to-assume":e(`secret`,`AWS_ROLE_ARN`,`an IAM role that trusts GitHub's OIDC provider and allows bedrock:InvokeModelWithResponseStream`),"aws-region":e(`variable`,`AWS_REGION`,`such as us-east-1`)}}}),vertex:e=>({loginStep:{id:`login`,uses:`google-github-actions/auth@v3`,with:{workload_identity_provider:e(`secret`,`GOOGLE_WORKLOAD_IDENTITY_PROVIDER`,`projects/NUMBER/locations/global/workloadIdentityPools/POOL/providers/PROVIDER`),service_account:e(`secret`,`GOOGLE_SERVICE_ACCOUNT`,`the email address of a service account with roles/aiplatform.user`),token_format:`access_token`,create_credentials_file:!1}},env:{CLOUDSDK_AUTH_ACCESS_TOKEN:b(`steps.login.outputs.access_token`),GOOGLE_CLOUD_PROJECT:e(`variable`,`GOOGLE_CLOUD_PROJECT`,`the project id`)}}),ollama:v(`ollama`,`OLLAMA_BASE_URL`),"openai-compatible":v(`openai-compatible`,`OPENAI_COMPATIBLE_BASE_URL`)},b=e=>`\${{ ${e} }}`;function x(e){let t=[],n=(e,n,r)=>(t.push({kind:e,name:n,description:r}),b(`${e===`secret`?`secrets`:`vars`}.${n}`));return{...y[e]?.(n)??{inputs:{"api-key":_(e,n)}},settings:t}}function S(e,{provider:t,id:n}){let{loginStep:r,inputs:i,env:a}=x(t),o={uses:e,with:{model:`${t}/${n}`,...i},env:a},s=r?[{if:`github.event.pull_request.head.repo.full_name == github.repository && github.actor != 'dependabot[bot]'`,...r},o]:[o];return`# Reviews every push to a pull request. No checkout is needed.
name: Review

on: pull_request

permissions:
  contents: read # fetch the commits
  pull-requests: write # keep one comment up to date
${r?`  id-token: write # log in to the cloud provider
`:``}
jobs:
  review:
    runs-on: ubuntu-latest
    timeout-minutes: 10
    steps:
${(0,g.stringify)(s,{lineWidth:0}).replace(/^(?=.)/gm,`      `)}`}let C=/^\w[\w.-]*\/([\w.-]+)@\w[\w./+-]*$/,w=`OWNER`;async function T(e,t){let n=(0,u.JH)((0,u.Rp)(await(0,u.Z)(e,t))??``);return`${/^(\w[\w.-]*)\/[^/]+$/.exec(n?.repository??``)?.[1]??w}/reviewset@v${d.x.split(`.`)[0]}`}function E(e,t,n,r){let i=s().join(e,h.Y,`reviewset-${t}.yml`),o=e=>({kind:t,path:s().relative(`.`,i),status:e});try{let c=(0,h.H)(e,t,r);return c?(i=c,o((0,a.readFileSync)(i,`utf8`).replaceAll(`\r
`,`
`)===n?`unchanged`:`kept`)):(0,a.lstatSync)(i,{throwIfNoEntry:!1})?o(`kept`):((0,a.mkdirSync)(s().dirname(i),{recursive:!0}),(0,a.writeFileSync)(i,n,{flag:`wx`}),o(`written`))}catch(e){throw(0,m.Ue)(e,`EEXIST`,`ENOTDIR`,`EACCES`,`EPERM`,`EROFS`)?new m.dz(`${h.Y} must be a writable directory: ${(0,m.u1)(e)}`):e}}async function D(e){let t=(0,r.Xh)(e.model);if(/\$\{\{|\p{Cc}/u.test(t.id))throw(0,i.CW)(`model`,e.model,`an id without workflow expressions or control characters`);let n=(0,c.j_)(process.cwd());if(!n)throw new m.dz("The current directory is not in a git work tree. Run `init` in your repository.");let a=e.action??await T(n,e.host),[,o]=C.exec(a)??[];if(!o)throw(0,i.CW)(`action`,a,`OWNER/NAME@REF, such as acme/reviewset@v1`);let{settings:s,loginStep:l}=x(t.provider);return{action:a,workflows:[E(n,`review`,S(a,t),o),E(n,`collect`,function(e){return`# Moves review and replay artifacts, and the labels in pull request replies, to the data branch before they expire.
name: Collect reviews

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions:
  actions: read # download artifacts
  contents: write # push the data branch
  issues: read # read replies to summary comments
  pull-requests: read # read replies in review threads

concurrency: reviewset-collect

jobs:
  collect:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: ${e.replace(`@`,`/collect@`)}
        # with:
        #   import-reviews: true # also import what review bots and people posted
`}(a),o)],loginAction:l?.uses??null,settings:s}}let O=({workflows:e})=>e.some(({kind:e,status:t})=>e===`review`&&t===`kept`);function k({path:e,status:t}){return t===`written`?`Wrote ${e}.`:t===`unchanged`?`${e} is up to date.`:`Kept ${e}, which already exists with other content. Edit it, or delete it and run this command again.`}let A=(0,n(3567).N)({operands:[],flags:{model:(0,i.xF)(`PROVIDER/ID`,`The model that reviews pull requests, as ${r.MP}.`),action:(0,i.xF)(`OWNER/NAME@REF`,`The action that the workflows use. Defaults to reviewset in the account of this repository's remote.`)},async run({flags:{model:e,action:t},host:n}){if(!e)throw new m.dz(`--model is required: ${r.MP}.`);let i={model:e,action:t,host:n},a=await D(i);return{json:a,text:()=>function(e,t){var n;let{action:r,workflows:i,loginAction:a,settings:o}=e,s=i.filter(({status:e})=>e===`written`).map(e=>e.path),c=(0,f.ak)(a&&`The review logs in through GitHub OIDC with ${a}, and needs no API key.`,`Set these in the repository's Actions settings, or with the GitHub CLI:`,...o.map(({kind:e,name:t,description:n})=>`  gh ${e} set ${t}  # ${n}`));return(0,p.x9)(i.map(k).join(`
`),!t.action&&s.length>0&&((n=r).startsWith(`${w}/`)?`Before you commit, replace ${w} in \`uses: ${n}\` with the account that hosts reviewset.`:`The workflows use ${n}. If another account hosts reviewset, edit their \`uses\` lines.`),!O(e)&&c.join(`
`),s.length>0&&(0,f.r5)({purpose:`commit the workflows and open a pull request`,command:`git add ${s.map(l.B).join(` `)}`}))}(a,i),failed:O(a)}}})}),56781:((e,t,n)=>{n.d(t,{B:()=>l,c:()=>u});var r=n(90040),i=n(12540);let a=Object.keys(r.pm),o=[...a,`model-labels`],s=[...o,`prices`],c={report:s,compare:s,findings:o,missed:o,triage:[...a,`prices`]};function l(e){return/^[\w@%+:,./-][\w@%+=:,./-]*$/.test(e)?e:`'${e.replaceAll(`'`,`'\\''`)}'`}function u(e,t){let n={...t,seed:t.seed===`1`?null:t.seed},r=e&&e!==(0,i.FW)()?e:null;return(e,t={})=>{let i=(c[e[0]??``]??[]).map(e=>[e,n[e]]),a={...t,...Object.fromEntries(i),...t,dataset:r},o=Object.entries(a).flatMap(([e,t])=>function(e,t){return typeof t==`boolean`?t?[`--${e}`]:[]:[t??[]].flat().map(t=>`--${e}${String(t).startsWith(`-`)?`=`:` `}${l(String(t))}`)}(e,t));return[`reviewset`,...e.map(l),...o].join(` `)}}}),54903:((e,t,n)=>{n.d(t,{Jr:()=>s,MP:()=>a,Xh:()=>o,xq:()=>i});var r=n(8377);let i={openai:{protocol:`openai`,keyVariables:[`OPENAI_API_KEY`],urlVariables:[`OPENAI_BASE_URL`]},anthropic:{protocol:`anthropic`,keyVariables:[`ANTHROPIC_API_KEY`],urlVariables:[`ANTHROPIC_BASE_URL`],tokenVariable:`ANTHROPIC_AUTH_TOKEN`},google:{protocol:`google`,keyVariables:[`GOOGLE_GENERATIVE_AI_API_KEY`,`GEMINI_API_KEY`]},azure:{protocol:`openai`,keyVariables:[`AZURE_OPENAI_API_KEY`,`AZURE_API_KEY`],urlVariables:[`AZURE_OPENAI_ENDPOINT`],tokenVariable:`AZURE_OPENAI_AD_TOKEN`,tokenPrefix:`eyJ`,otherCredentials:"For Entra ID, set AZURE_TENANT_ID and AZURE_CLIENT_ID, with AZURE_CLIENT_SECRET or the job permission `id-token: write`."},bedrock:{protocol:`bedrock`,keyVariables:[`AWS_BEARER_TOKEN_BEDROCK`],urlVariables:[`AWS_ENDPOINT_URL_BEDROCK_RUNTIME`,`AWS_ENDPOINT_URL`],otherCredentials:"For IAM, set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, as aws-actions/configure-aws-credentials and `aws configure export-credentials --format env` do."},vertex:{protocol:`google`,keyVariables:[`GOOGLE_VERTEX_API_KEY`],tokenVariable:`CLOUDSDK_AUTH_ACCESS_TOKEN`,tokenPrefix:`ya29.`,otherCredentials:`For IAM, set GOOGLE_APPLICATION_CREDENTIALS, as google-github-actions/auth does.`},openrouter:{protocol:`openai-compatible`,keyVariables:[`OPENROUTER_API_KEY`]},ollama:{protocol:`openai-compatible`,keyVariables:[`OLLAMA_API_KEY`],isKeyOptional:!0},"openai-compatible":{protocol:`openai-compatible`,keyVariables:[`OPENAI_COMPATIBLE_API_KEY`],isKeyOptional:!0}},a=`PROVIDER/ID, where PROVIDER is one of ${Object.keys(i).join(`, `)}`;function o(e){let[,t=``,n]=/^([^/]+)\/(\S+)$/.exec(e)??[],o=t.toLowerCase();if(!n||!Object.hasOwn(i,o))throw(0,r.CW)(`model`,e,a);return{provider:o,id:n}}function s({provider:e,id:t}){return e===`bedrock`&&t.includes(`anthropic`)||e===`vertex`&&t.startsWith(`claude`)?`anthropic`:e===`vertex`&&t.includes(`/`)?`openai-compatible`:i[e].protocol}}),17495:((e,t,n)=>{n.d(t,{Gc:()=>h,S5:()=>p,Zk:()=>c,ak:()=>l,nS:()=>u,r5:()=>f,yQ:()=>s});var r=n(6774),i=n(49997),a=n(42495);function o(e){return typeof e==`string`?e:`href`in e?e.text:e.map(o).join(``)}function s(e,t){return e.map((e,n)=>n>0?[t,e]:e)}function c(e,t,n=1){return{header:t.map(([e])=>e),rows:e.map(e=>t.map(([,t])=>t(e))),textColumnCount:n}}let l=(...e)=>e.filter(e=>!!e),u=({sections:e})=>e.filter(({table:e})=>e.rows.length);function d({header:e,rows:t,textColumnCount:n}){let a=[e,...t].map(e=>e.map(o).map(i.OX)),s=e.map((e,t)=>a.reduce((e,n)=>Math.max(e,(0,r.A)(n[t]??``)),0)),c=(e,t)=>{let i=` `.repeat(Math.max(0,(s[t]??0)-(0,r.A)(e)));return t<n?e+i:i+e};return a.map(e=>`  ${e.map(c).join(`  `)}`.trimEnd()).join(`
`)}function f({purpose:e,command:t}){return`Next, ${(0,i.OX)(e)}:
  ${(0,i.U3)(t).replaceAll(`
`,` `)}`}function p(e){let t=(e,t=``)=>e.map(e=>t+(0,i.OX)(o(e))).join(`
`);return(0,a.x9)(l(t([e.headline,...e.lead]),t(e.cautions,`! `)).join(`
`),...u(e).map(({title:e,table:n,notes:r,isPrimary:a})=>l(!a&&(0,i.OX)(e),d(n),t(r,`  `)).join(`
`)),e.listing&&`${(0,i.OX)(e.listing.title)}
${(0,i.U3)(e.listing.text).replace(/^/gm,`  `)}`,t(e.footer),e.nextStep&&f(e.nextStep))}function m({header:e,rows:t,textColumnCount:n}){let r=e.map((e,t)=>t).slice(n),i=e=>e.map(o).map(a.FV);return(0,a.bo)(i(e),t.map(i),r)}function h(e){let{nextStep:t}=e,n=e.cautions.map(e=>`- ${(0,a.FV)(e)}`).join(`
`);return(0,a.x9)(`## ${(0,a.FV)(e.title)}`,`**${(0,a.FV)(e.headline)}**`,...e.lead.map(o).map(a.FV),n&&(0,a.$1)(`WARNING`,n),...u(e).flatMap(({title:e,table:t,notes:n})=>[`### ${(0,a.FV)(e)}`,m(t),...n.map(a.FV)]),e.listing&&`### ${(0,a.FV)(e.listing.title)}

${(0,a.XD)(e.listing.text,`diff`)}`,...e.footer.map(a.FV),t&&`Next, ${(0,a.FV)(t.purpose)}:`,t&&(0,a.XD)(t.command))}}),42495:((e,t,n)=>{n.d(t,{$1:()=>b,BK:()=>_,E9:()=>g,FV:()=>p,HA:()=>C,PL:()=>y,UR:()=>S,XD:()=>h,bo:()=>v,cR:()=>f,m5:()=>m,x9:()=>x});var r=n(49997);let i=/@(?=\S)|#(?=\d)|\bGH-(?=\d)|:(?=\/\/)|www(?=\.)|^\/(?=\w)/gi,a={"&":`&amp;`,"<":`&lt;`,">":`&gt;`,"`":`&#96;`,"|":`&#124;`},o=/(?<!`)`([^`]+)`(?!`)/,s=/^[ \t]*```[\w+#-]*[ \t]*$/m,c=/^\\\*\\\*([A-Za-z][A-Za-z :]*)\\\*\\\*(?=[ :])/gm,l=/^(?=[-+=:])|^\d+(?=[.)]( |$))/;function u(e){return e.replace(i,`$&\u200B`).replace(/[\\*[\]~$#]|(?<![A-Za-z\d])_|_(?![A-Za-z\d])/g,`\\$&`).replace(/[&<>`|]/g,e=>a[e])}function d(e){return e.replace(/<(?=!--)|(?<!\w)@(?=\w)/g,`$&\u200B`)}function f(e){let t=(0,r.OX)(e);return t&&!/[`|]/.test(t)?`\`${d(t)}\``:`<code>${u(t)}</code>`}function p(e){return(0,r.OX)(e).split(o).map((e,t)=>t%2==1?f(e):u(e)).join(``).replace(l,`$&\\`)}function m(e){return(0,r.U3)(e).split(`
`).map(p).join(`
`).trim().replace(/\n+/g,e=>e.length>1?`

`:`<br>
`)}function h(e,t=`text`){let n=d((0,r.U3)(e)).replace(/^[^\S\n]*\/(?=\w)/gm,`$&\u200B`).replace(/^\n+/,``).trimEnd(),i=(n.match(/`+/g)??[]).reduce((e,t)=>Math.max(e,t.length),2),a="`".repeat(i+1);return`${a}${t}
${n}
${a}`}function g(e){return x(...(0,r.U3)(e).split(s).map((e,t)=>e.trim()&&(t%2==1?h(e):(e=>m(e).replace(c,`<b>$1</b>`))(e))))}function _(e,t){return`[${e}](${t.replace(/[\0- ()<>|\\`"]/g,e=>`%${e.charCodeAt(0).toString(16).padStart(2,`0`)}`)})`}function v(e,t,n=[]){return[e,e.map((e,t)=>n.includes(t)?`--:`:`---`),...t].map(e=>`| ${e.join(` | `)} |`).join(`
`)}function y(e,t,n=!1){return`<details${n?` open`:``}><summary>${e}</summary>

${t}

</details>`}function b(e,t){return`[!${e}]
${t}`.replace(/^/gm,`> `)}function x(...e){return e.filter(Boolean).join(`

`)}let S=e=>Buffer.byteLength(e)+2;function C(e,t,n){let r=n,i=e.findIndex(e=>(r-=S(t(e)))<0);return e.slice(0,i<0?e.length:i)}}),66518:((e,t,n)=>{n.d(t,{H:()=>l,Y:()=>s});var r=n(73024),i=n(76760),a=n.n(i),o=n(12540);let s=`.github/workflows`,c=/^[ \t-]*uses:[ \t]*["']?[\w.-]+\/([\w.-]+)(\/collect)?@/gm;function l(e,t,n=`reviewset`){let i=a().join(e,s);return(0,r.statSync)(i,{throwIfNoEntry:!1})?.isDirectory()?(0,o.bo)(i).filter(e=>/\.ya?ml$/.test(e)&&(0,r.statSync)(e,{throwIfNoEntry:!1})?.isFile()).find(e=>[...(0,r.readFileSync)(e,`utf8`).matchAll(c)].some(([,e=``,r])=>e.toLowerCase()===n.toLowerCase()&&t===(r?`collect`:`review`)))??null:null}})};