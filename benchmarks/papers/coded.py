"""Yücel's three data sets as CounterfactualExplanations.jl loads them, and its default networks."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from torch import nn

# Each category's levels, in the order of its publisher's code book.
LEVELS = {
    "checking_status": "< 0 DM|0 to < 200 DM|>= 200 DM or salary assignment|no checking account",
    "credit_history": "no credits or all paid duly|all paid duly at this bank|existing credits paid duly|"
    "past payment delay|critical account or credits elsewhere",
    "purpose": "new car|used car|furniture or equipment|radio or television|domestic appliances|repairs|education|"
    "vacation|retraining|business|other",
    "savings": "< 100 DM|100 to < 500 DM|500 to < 1000 DM|>= 1000 DM|unknown or no savings",
    "employment_since": "unemployed|< 1 year|1 to < 4 years|4 to < 7 years|>= 7 years",
    "personal_status_sex": "male divorced or separated|female divorced separated or married|male single|"
    "male married or widowed",
    "other_debtors": "none|co-applicant|guarantor",
    "property": "real estate|building society savings or life insurance|car or other|unknown or no property",
    "other_installment_plans": "bank|stores|none",
    "housing": "rent|own|for free",
    "job": "unemployed or unskilled non-resident|unskilled resident|skilled employee or official|"
    "management self-employed or highly qualified",
    "telephone": "no|yes",
    "foreign_worker": "yes|no",
    "workclass": "Private|Self-emp-not-inc|Self-emp-inc|Federal-gov|Local-gov|State-gov|Without-pay|Never-worked|?",
    "education": "Bachelors|Some-college|11th|HS-grad|Prof-school|Assoc-acdm|Assoc-voc|9th|7th-8th|12th|Masters|"
    "1st-4th|10th|Doctorate|5th-6th|Preschool",
    "marital_status": "Married-civ-spouse|Divorced|Never-married|Separated|Widowed|Married-spouse-absent|"
    "Married-AF-spouse",
    "occupation": "Tech-support|Craft-repair|Other-service|Sales|Exec-managerial|Prof-specialty|Handlers-cleaners|"
    "Machine-op-inspct|Adm-clerical|Farming-fishing|Transport-moving|Priv-house-serv|Protective-serv|Armed-Forces|?",
    "relationship": "Wife|Own-child|Husband|Not-in-family|Other-relative|Unmarried",
    "race": "White|Asian-Pac-Islander|Amer-Indian-Eskimo|Other|Black",
    "sex": "Female|Male",
    "native_country": "United-States|Cambodia|England|Puerto-Rico|Canada|Germany|Outlying-US(Guam-USVI-etc)|India|"
    "Japan|Greece|South|China|Cuba|Iran|Honduras|Philippines|Italy|Poland|Jamaica|Vietnam|Mexico|Portugal|Ireland|"
    "France|Dominican-Republic|Laos|Ecuador|Taiwan|Haiti|Columbia|Hungary|Guatemala|Nicaragua|Scotland|Thailand|"
    "Yugoslavia|El-Salvador|Trinadad&Tobago|Peru|Hong|Holand-Netherlands|?",
}
DROPOUT = {"network": 0.0, "dropout": 0.25}
_SUBSAMPLE = {"california_housing": 5000, "adult": 1000}
_ADULT_TRAINING_ROWS = 32_561
_HIDDEN = 10


@dataclass(frozen=True)
class Coded:
    """`whole` holds z-scores of every column, category codes included. `sample` is the part in use."""

    whole: pd.DataFrame
    sample: pd.DataFrame
    labels: np.ndarray  # of the sample; 1 is the favourable class
    favourable: np.ndarray  # of the whole table

    @property
    def peers(self) -> pd.DataFrame:
        return self.sample[self.labels == 1].drop_duplicates()


def coded(folder: Path, name: str) -> Coded:
    table = pd.read_csv(folder / f"{name}.csv.gz", nrows=_ADULT_TRAINING_ROWS if name == "adult" else None)
    features, outcome = table.iloc[:, :-1].copy(), table.iloc[:, -1]
    favourable = outcome >= outcome.median() if name == "california_housing" else outcome.isin(["good", ">50K"])
    for column in features.select_dtypes(exclude="number"):
        features[column] = features[column].fillna("?").map(LEVELS[column].split("|").index)
    return subsampled(name, (features - features.mean()) / features.std(), favourable.to_numpy(), seed=0)


def subsampled(name: str, whole: pd.DataFrame, favourable: np.ndarray, seed: int) -> Coded:
    chosen = np.arange(len(whole))
    if name in _SUBSAMPLE:  # balanced, and with replacement
        rng, half = np.random.default_rng(seed), _SUBSAMPLE[name] // 2
        chosen = np.concatenate([rng.choice(chosen[favourable == side], half) for side in (False, True)])
    return Coded(whole, whole.iloc[chosen], favourable[chosen].astype(int), favourable)


def networks(data: Coded, count: int, steps: int) -> dict[tuple[str, int], nn.Module]:
    """`count` networks of each kind, after `steps` steps of Adam on one row each.

    They are trained side by side, which is much quicker. Each has its own start, order of rows and dropout masks.
    """
    keys = [(kind, number) for kind in DROPOUT for number in range(count)]
    generator, size = torch.Generator().manual_seed(0), len(data.labels)
    rows, labels = torch.tensor(data.sample.to_numpy(np.float32)), torch.tensor(data.labels)
    shapes = [(rows.shape[1], _HIDDEN), (_HIDDEN, 2)]
    weights = [
        (2 * torch.rand(len(keys), *shape, generator=generator) - 1) * (6 / sum(shape)) ** 0.5 for shape in shapes
    ]
    biases = [torch.zeros(len(keys), 1, width) for _, width in shapes]
    optimiser = torch.optim.Adam([part.requires_grad_() for part in weights + biases], lr=1e-3, fused=True)
    kept = torch.tensor([1 - DROPOUT[kind] for kind, _ in keys])[:, None, None]
    for done in range(0, steps, size):
        orders = torch.rand(size, len(keys), generator=generator).argsort(dim=0)[: steps - done]
        masks = (torch.rand(len(orders), len(keys), 1, _HIDDEN, generator=generator) < kept) / kept
        for chosen, mask in zip(orders, masks, strict=True):
            hidden = biases[0].baddbmm(rows[chosen, None], weights[0]).relu() * mask
            logits = biases[1].baddbmm(hidden, weights[1])[:, 0]
            optimiser.zero_grad()
            nn.functional.cross_entropy(logits, labels[chosen], reduction="sum").backward()
            optimiser.step()
    trained = {}
    for position, (kind, number) in enumerate(keys):
        layers = [nn.utils.skip_init(nn.Linear, *shape) for shape in shapes]
        for layer, weight, bias in zip(layers, weights, biases, strict=True):
            layer.load_state_dict({"weight": weight[position].T, "bias": bias[position, 0]})
        trained[kind, number] = nn.Sequential(layers[0], nn.ReLU(), nn.Dropout(DROPOUT[kind]), layers[1]).eval()
    return trained


def refused(data: Coded, models: list[nn.Module], count: int) -> pd.DataFrame:
    """`count` random rows among those that the most models refuse, so that the same factuals serve throughout."""
    rows = data.sample.drop_duplicates().sample(frac=1, random_state=0)
    accepting = sum(model(torch.tensor(rows.to_numpy(np.float32))).argmax(1) for model in models)
    return rows.iloc[np.argsort(np.asarray(accepting), kind="stable")[:count]]
